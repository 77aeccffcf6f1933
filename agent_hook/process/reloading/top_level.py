"""What a file does when it is loaded. New functions and imports are added and constants set; the rest is left out."""

import abc
import ast
import contextlib
import difflib
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any

from agent_hook.process.reloading.constants import constant_in, is_same
from agent_hook.process.reloading.edits import Edit, Rebound, bind, members_of
from agent_hook.process.reloading.functions import defaults_of
from agent_hook.process.reloading.versions import Definition, Statement, Version
from agent_hook.protocol.values import ABSENT

_AT_LOAD = "runs only when the file is loaded"


def _constant_of(statement: Statement) -> Any:
    match statement.node:
        case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), _, ast.expr() as value):
            with contextlib.suppress(ValueError):
                return constant_in(value)
    return ABSENT


def _bindings(version: Version, owner: tuple[str, ...], name: str) -> list[Statement]:
    return [each for each in version.statements if each.owner == owner and name in each.binds]


def _is_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Import | ast.ImportFrom) and not statement.owner


def _is_plain_function(statement: Statement) -> bool:
    return isinstance(statement.whole, Definition) and not statement.whole.decorator_list


def _differences(edit: Edit) -> Iterator[tuple[list[Statement], list[Statement]]]:
    """Statements that are gone, and those in their place. Functions and imports may move about freely."""
    old, new = edit.earlier[0].statements, edit.new.statements
    in_both = {each.key for each in old} & {each.key for each in new}
    old, new = (
        [each for each in side if not (each.key in in_both and (_is_import(each) or _is_plain_function(each)))]
        for side in (old, new)
    )
    matcher = difflib.SequenceMatcher(None, [each.key for each in old], [each.key for each in new], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield old[old_start:old_end], new[new_start:new_end]


def add_functions_and_constants(edit: Edit) -> None:
    constants = set()
    for statement in edit.new.statements:
        # Not only those that differ from what was loaded: a constant may be going back to its first value.
        if (value := _constant_of(statement)) is not ABSENT:
            _set_constant(edit, statement, value)
            constants.add((statement.owner, statement.binds[0]))
    for gone, added in _differences(edit):
        for statement in added:
            if _is_plain_function(statement):
                _add_function(edit, statement)
            elif isinstance(statement.whole, Definition):
                _leave_out(edit, statement, f"has a decorator, which {_AT_LOAD}")
            elif not _is_import(statement) and _constant_of(statement) is ABSENT:
                _leave_out(edit, statement)
        rebound = constants | {(each.owner, name) for each in added for name in each.binds}
        has_replacement = any(not (_is_import(each) or each.binds) for each in added)
        for statement in gone:
            names = {(statement.owner, name) for name in statement.binds}
            if not (_is_import(statement) or (names & rebound if names else has_replacement)):
                edit.leave_out(None, f"{statement.quoted} is gone from the file, but not from the program")


def _leave_out(edit: Edit, statement: Statement, why: str = _AT_LOAD) -> None:
    edit.leave_out(statement.line, f"{statement.quoted} {why}")
    owners = edit.owners(statement)
    edit.missing.update(name for name in statement.binds if any(name not in members_of(each) for each in owners))


def _set_constant(edit: Edit, statement: Statement, value: Any) -> None:
    (name,) = statement.binds
    history = [_bindings(version, statement.owner, name) for version in (*edit.earlier, edit.new)]
    is_as_loaded, *is_in_others = (statement.key in [each.key for each in bindings] for bindings in history)
    if is_as_loaded and all(is_in_others):
        return
    for owner in edit.owners(statement):
        live = members_of(owner).get(name, ABSENT)
        if (why := _why_unsound(statement, history, owner, live)) is None:
            edit.rebound.append(Rebound(owner, name, live, is_as_loaded))
            if not is_same(live, value):
                bind(owner, name, value)
                edit.replaced_constants += [name] * (live is not ABSENT)
                edit.note(f"{'added' if live is ABSENT else 'set'} {'.'.join([*statement.owner, name])}")
        elif not is_as_loaded:
            _leave_out(edit, statement, why)


def _why_unsound(statement: Statement, history: list[list[Statement]], owner: object, live: object) -> str | None:
    """`history` has the statements that bind the name in each version, from the loaded one to the new."""
    if len(history[-1]) > 1:
        return f"{_AT_LOAD}, which sets {statement.binds[0]} more than once"
    # A metaclass or `dataclass` has copied the value.
    if isinstance(owner, type) and (type(owner) not in (type, abc.ABCMeta) or hasattr(owner, "__match_args__")):
        return "is read only when its class is made"
    if live is ABSENT:
        return _AT_LOAD if statement.is_conditional or history[0] else None
    if not any(is_same(live, _constant_of(each)) for bindings in history for each in bindings):
        return f"{_AT_LOAD}, and the program's {statement.binds[0]} is not the constant that it was"
    return None


def _add_function(edit: Edit, statement: Statement) -> None:
    node = statement.whole
    assert isinstance(node, Definition)
    function = next(each for all_ in edit.new.functions.values() for each in all_ if each.node is node)
    is_renamed = bool(statement.owner) and node.name.startswith("__")  # Python mangles it, or treats it specially.
    if statement.is_conditional or is_renamed or _bindings(edit.earlier[0], statement.owner, node.name):
        _leave_out(edit, statement, "can be defined only when the file is loaded")
        return
    for owner, namespace in zip(edit.owners(statement), edit.namespaces, strict=False):
        if node.name in members_of(owner):  # An earlier reload added it, so it is now a live function like any other.
            continue
        try:
            defaults, keyword_defaults = defaults_of(node, edit.file.path, namespace, members_of(owner))
        except Exception as error:
            _leave_out(edit, statement, f"has a default that fails ({type(error).__name__}: {error})")
            return
        closure = tuple(CellType(owner) for _ in function.code.co_freevars)  # At most `__class__`, for `super()`.
        made = FunctionType(function.code, namespace, None, defaults, closure)
        made.__kwdefaults__ = keyword_defaults
        bind(owner, node.name, made)
        edit.note(f"added {function.code.co_qualname}")


def add_imports(edit: Edit) -> None:
    """After the other files have their new functions, which these may name."""
    done = {each.key for each in edit.earlier[0].statements}
    for statement in filter(_is_import, edit.new.statements):
        if statement.key in done:
            continue
        if statement.is_conditional or getattr(statement.node, "module", None) == "__future__":
            _leave_out(edit, statement)
            continue
        assert isinstance(statement.node, ast.stmt)
        for namespace in edit.namespaces:
            imported: dict[str, Any] = {}
            try:
                exec(compile(ast.Module([statement.node], []), edit.file.path, "exec"), namespace, imported)
            except (Exception, SystemExit) as error:
                _leave_out(edit, statement, f"fails ({type(error).__name__}: {error})")
                continue
            for name, value in imported.items():
                if namespace.get(name, ABSENT) is not value:
                    if name in namespace:
                        edit.rebound.append(Rebound(namespace, name, namespace[name], is_as_loaded=False))
                    namespace[name] = value
                    edit.note(f"imported {name}")
