"""Which nodes may lead somewhere that their graph does not declare."""

import contextlib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from agent_hook.kit.values import is_program_file

_MOST_FUNCTIONS_READ = 50


def choosing_by_code(builder: Any) -> Iterator[str]:
    for source, branches in builder.branches.items():
        if any(branch.ends is None or _may_use("Send", branch.path) for branch in branches.values()):
            yield source
    for name, spec in builder.nodes.items():
        inside = spec.runnable.builder.nodes.values() if hasattr(spec.runnable, "builder") else ()
        leaves_subgraph = any(_may_use("PARENT", each.runnable) for each in inside)
        if not spec.ends and (leaves_subgraph or _may_use("Command", spec.runnable)):
            yield name


def _may_use(name: str, runnable: Any) -> bool:
    """Whether the name occurs in the program's code behind a node or router, its tools, or what that calls."""
    parts = [runnable, *getattr(runnable, "steps", ()), *getattr(runnable, "tools_by_name", {}).values()]
    functions = [getattr(part, role, None) for part in parts for role in ("func", "afunc", "coroutine")]
    read: set[CodeType] = set()
    for function in functions:
        code = _code_of(function)
        if code is None or code in read or not is_program_file(code.co_filename):
            continue
        read.add(code)
        names = set(_names_in(code))
        if name in names or len(read) > _MOST_FUNCTIONS_READ:
            return True
        functions += _reached_from(function, names)
    return False


def _bare(function: Any) -> Any:
    if not inspect.isroutine(function) and callable(function) and not isinstance(function, type):
        function = inspect.getattr_static(function, "func", None) or type(function).__call__
    return inspect.unwrap(function) if inspect.isroutine(function) else None


def _code_of(function: Any) -> CodeType | None:
    return getattr(_bare(function), "__code__", None)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def _reached_from(function: Any, names: set[str]) -> Iterator[Any]:
    bare = _bare(function)
    found = [bare.__globals__.get(name) for name in names]
    for cell in bare.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is still empty.
            found.append(cell.cell_contents)
    owners = [getattr(function, "__self__", function), *filter(inspect.ismodule, found)]
    found += [inspect.getattr_static(owner, name, None) for owner in owners for name in names]
    return filter(inspect.isfunction, found)
