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
from agent_hook.process.reloading.versions import Function, Statement, Version, names_called, names_read


class Program:
    """The top-level statements that the program's files were loaded with. Only a file that has the word is parsed."""

    def __init__(self, target: str, heap: Heap) -> None:
        """`target` is the `FILE.py:OBJECT` that `agdbg run` was given, if any."""
        self.target = target
        self._running = {(code.co_filename, code.co_qualname) for code in heap.running}
        self._versions: dict[str, Version] = {}

    def mentions(self, *words: str) -> Iterator[tuple[str, Statement]]:
        return ((path, each) for path, version in self._files_with(*words) for each in version.statements)

    def _files_with(self, *words: str) -> Iterator[tuple[str, Version]]:
        for path, file in list(loaded_sources.files.items()):
            if any(word.encode() in file.versions[0] for word in words):
                with contextlib.suppress(SyntaxError, ValueError):  # It was saved half-written before it was read.
                    self._versions[path] = self._versions.get(path) or Version(path, file.versions[0])
                    yield path, self._versions[path]

    def users(self, name: str, *, is_called: bool) -> list[str]:
        """The functions that use `name` when they are called, by way of others too. Those under way are left out."""
        found = [name]
        for used in found:
            uses = names_read if used == name and not is_called else names_called
            for path, version in self._files_with(used):
                for function in (each for namesakes in version.functions.values() for each in namesakes):
                    code = function.code
                    if used in uses(function.own_nodes) and (path, code.co_qualname) not in self._running:
                        found += {_called_as(function)} - {*found}
        return found[1:]


def _called_as(function: Function) -> str:
    """A class is called for its `__init__`."""
    return function.code.co_qualname.removesuffix(".__init__").rpartition(".")[2]


def follow_rebound_names(edit: Edit, program: Program) -> None:
    waiting = list(edit.rebound)
    while waiting:
        rebound = waiting.pop()
        if not rebound.is_as_loaded:
            _name_users(edit, program, rebound.name, f"has used the old {rebound.name}")
            _name_what_was_made(edit, program, rebound.name, program.users(rebound.name, is_called=False))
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


def _name_what_was_made(edit: Edit, program: Program, name: str, makers: list[str]) -> None:
    what = f"has used the old {name}"
    for path, statement in program.mentions(*makers):
        if statement.binds and not statement.calls.isdisjoint(makers):
            edit.leave_out(statement.line, f"{statement.quoted} {what}", path)
    file, _, made_by = program.target.rpartition(":")
    if made_by in [f"{each}()" for each in makers]:
        edit.leave_out(None, f"what `{made_by}` made for `start` {what}", file)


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
            called = _called_as(old)
            _name_what_was_made(edit, program, called, [called, *program.users(called, is_called=True)])


def name_stale_caches(edit: Edit, program: Program, heap: Heap, reloaded: list[str]) -> None:
    """Emptying one unasked could make a second of something that the program has only once."""
    cached = [each for each in heap.cached if each.__code__.co_filename in loaded_sources.files]
    stale = set(reloaded)
    for name in [*reloaded, *edit.replaced_constants] if cached else ():
        stale.update(program.users(name, is_called=name in reloaded))
    for name in sorted({each.__qualname__ for each in cached if each.__code__.co_name in stale}):
        edit.warnings.append(f"{name} still returns what it has cached; `py {name}.cache_clear()` forgets that")


def _is_only_a_method(function: Function) -> bool:
    decorators = function.node.decorator_list if function.node else []
    return all(getattr(each, "id", None) in ("staticmethod", "classmethod", "property") for each in decorators)
