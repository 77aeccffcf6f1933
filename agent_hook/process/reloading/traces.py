"""Finds what the old code has left behind: names imported elsewhere, objects made at load, and calls under way."""

import contextlib
import importlib.util
import sys
from ast import Import, ImportFrom
from collections.abc import Iterator
from typing import Any

from agent_hook.control import loaded_sources
from agent_hook.process.reloading.edits import Edit, Rebound, members_of
from agent_hook.process.reloading.functions import Heap
from agent_hook.process.reloading.versions import Function, Statement, Version


class Program:
    """The top-level statements that the program's files were loaded with. Only a file that has the word is parsed."""

    def __init__(self) -> None:
        self._versions: dict[str, Version] = {}

    def mentions(self, *words: str) -> Iterator[tuple[str, Statement]]:
        for path, file in list(loaded_sources.files.items()):
            if any(word.encode() in file.versions[0] for word in words):
                with contextlib.suppress(SyntaxError, ValueError):  # It was saved half-written before it was read.
                    self._versions[path] = self._versions.get(path) or Version(path, file.versions[0])
                    yield from ((path, each) for each in self._versions[path].statements)


def follow_rebound_names(edit: Edit, program: Program) -> None:
    waiting = list(edit.rebound)
    while waiting:
        rebound = waiting.pop()
        if not rebound.is_as_loaded:
            _name_users(edit, program, rebound.name, f"has used the old {rebound.name}")
        value = members_of(rebound.owner)[rebound.name]
        for namespace, alias in _importers(program, rebound):
            if namespace.get(alias) is rebound.before:
                namespace[alias] = value
                waiting += [Rebound(namespace, alias, rebound.before, rebound.is_as_loaded)] * (
                    value is not rebound.before
                )


def _importers(program: Program, rebound: Rebound) -> Iterator[tuple[dict[str, Any], str]]:
    modules = loaded_sources.program_modules()
    for path, statement in program.mentions(rebound.name, "import *"):
        if isinstance(node := statement.node, ImportFrom) and not statement.owner:
            aliases = [each.asname or rebound.name for each in node.names if each.name in (rebound.name, "*")]
            for module in (module for its_path, module in modules if its_path == path and aliases):
                with contextlib.suppress(ImportError):
                    name = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
                    if getattr(sys.modules.get(name), "__dict__", None) is rebound.owner:
                        yield from ((vars(module), alias) for alias in aliases)


def _name_users(edit: Edit, program: Program, name: str, what: str) -> None:
    for path, statement in program.mentions(name):
        if name in statement.reads and not isinstance(statement.node, Import | ImportFrom):
            edit.leave_out(statement.line, f"{statement.quoted} {what}", path)


def name_what_old_functions_made(edit: Edit, program: Program, heap: Heap) -> None:
    for old in (each for namesakes in edit.earlier[0].functions.values() for each in namesakes):
        new = edit.new.counterpart(old)
        if new is None or new.is_same_as(old) or old.code.co_name in edit.missing:
            continue
        name = old.code.co_name
        if old.description != new.description and old.node is not None:
            what = f"has read the old signature or docstring of {name}"
            if old.node.decorator_list and not _is_only_a_method(old):
                edit.leave_out(new.code.co_firstlineno, f"the decorator {what}")
            for path, statement in program.mentions(name):
                if name in statement.reads - statement.calls:
                    edit.leave_out(statement.line, f"{statement.quoted} {what}", path)
        if old.own_body != new.own_body and old.code not in heap.running:
            for path, statement in program.mentions(name):
                if name in statement.calls and statement.binds:
                    edit.leave_out(statement.line, f"{statement.quoted} has used the old {name}", path)


def _is_only_a_method(function: Function) -> bool:
    decorators = function.node.decorator_list if function.node else []
    return all(getattr(each, "id", None) in ("staticmethod", "classmethod", "property") for each in decorators)
