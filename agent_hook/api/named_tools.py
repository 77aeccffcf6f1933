"""`agdbg run --tool NAME=MODULE:FUNCTION`: that function is a tool at every call, as if it were decorated."""

import functools
import inspect
import os
import sys
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

from agent_hook.api import stand_ins
from agent_hook.api.caught_calls import BoundFunction, CaughtCall
from agent_hook.api.tool_search import live_functions, place_of
from agent_hook.control import catalog
from agent_hook.engine import hosting, placing
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.protocol.nesting import past_functions
from agent_hook.protocol.paths import suggest
from agent_hook.shield import shielded

_settled: set[str] = set()
"""Those that are bound for good."""


class NamedFunction(BoundFunction, catalog.Found):
    def __init__(self, name: str, original: FunctionType) -> None:
        super().__init__(name, original)
        self.binding = f"bound to {place_of(original)} by --tool"


def bind(named: Sequence[str]) -> None:
    """Called before each model call, by when the program has defined what the model may ask for."""
    for each in named:
        if each not in _settled:
            _bind_by_option(each)


@shielded
def _bind_by_option(option: str) -> None:
    name, _, place = option.partition("=")
    session = hosting.started
    if session is not None and session.answers is not None and session.answers.only_observes(name):
        return
    module_name, _, path = place.rpartition(":")
    module = _loaded_module(module_name)
    if module is None:
        raise Refused(f"--tool {option}: the program asks its model before it has imported a module {module_name}")
    functions = _functions_at(module, path)
    if not functions:
        raise Refused(f"--tool {option}: {module_name} has no function {path}{suggest(path, list(vars(module)))}")
    for function in functions:
        described = stand_ins.attach(function, name, functools.partial(NamedFunction, name), _catch)
    catalog.add_tool(name, lambda: described)
    if "<locals>" not in functions[0].__code__.co_qualname:  # More of a nested function may be made at any time.
        _settled.add(option)


def _loaded_module(name: str) -> ModuleType | None:
    """The script also goes by the name that importing it would give it. Nothing is imported, which would run it."""
    main = sys.modules["__main__"]
    script = os.path.basename(getattr(main, "__file__", None) or "")
    if name in (script, script.removesuffix(".py"), main.__spec__ and main.__spec__.name):
        return main
    return sys.modules.get(name) or sys.modules.get(name.removesuffix(".py"))


def _functions_at(module: ModuleType, path: str) -> list[FunctionType]:
    found: Any = module
    for part in path.split("."):
        found = inspect.getattr_static(found, part, None)
    inner = inspect.unwrap(found) if type(found) in (FunctionType, staticmethod, classmethod) else None
    if type(inner) is FunctionType:
        return [inner]
    # A framework's decorator has put an object of its own under that name, or the function is nested in another.
    own = (each for each in live_functions() if each.__globals__ is vars(module))
    return [each for each in own if each.__code__.co_qualname.replace("<locals>.", "") == path]


@shielded
def _catch(session: Host, function: BoundFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> CaughtCall | None:
    parent = placing.enclosing_call(session)
    around = past_functions(parent)
    if around is not None and (around.kind, around.name) == ("tool", function.name):
        return None  # A framework's adapter or a decorator already records this call.
    return function.caught_call(parent, args, kwargs)
