"""From `FILE.py:OBJECT` or `MODULE:OBJECT` to something that can be started."""

import asyncio
import contextlib
import functools
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from agent_hook.errors import Refused
from agent_hook.kit.adapter import starter_of
from agent_hook.kit.starting import Startable
from agent_hook.process import adapter_loading, fallbacks
from agent_hook.protocol.paths import suggest
from agent_hook.starter.functions import function_startable


def find(target: str, opened: contextlib.AsyncExitStack, runner: asyncio.Runner) -> tuple[Any, bool]:
    """The object, and whether async code made it. `OBJECT()` and a context manager's function are called for it."""
    place, _, path = target.rpartition(":")
    module = _import_file(Path(place).absolute()) if place.endswith(".py") else _import_module(place)
    _stand_in_for_main(module)
    found: Any = module
    for name in path.removesuffix("()").split("."):
        if not hasattr(found, name):
            hint = suggest(name, dir(found)) or '; what is under `if __name__ == "__main__"` does not run'
            raise Refused(f"{place} has no {path}{hint}")
        found = getattr(found, name)
    if not (path.endswith("()") or _makes_a_context(found)):
        return found, False
    try:
        inspect.signature(found).bind()
    except (TypeError, ValueError) as error:
        raise Refused(f"{target} cannot be called without arguments: {error}") from None
    made = found()
    if inspect.iscoroutine(made):
        return runner.run(made), True
    if not _makes_a_context(found):
        return made, False
    if isinstance(made, contextlib.AbstractAsyncContextManager):
        return runner.run(opened.enter_async_context(made)), True
    return opened.enter_context(made), False


def _makes_a_context(function: Any) -> bool:
    if not inspect.isfunction(function) or function.__globals__ is not vars(contextlib):
        return False
    wrapped = getattr(function, "__wrapped__", None)
    return inspect.isgeneratorfunction(wrapped) or inspect.isasyncgenfunction(wrapped)


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Refused(f"there is no module {name} for {sys.executable}") from None


def _import_file(file: Path) -> ModuleType:
    """Its neighbours can be imported as from a script, and in a package its relative imports work too."""
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    sys.path.insert(0, str(root))
    if root != file.parent:
        sys.path.append(str(file.parent))
        return importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"))
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_imported"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _stand_in_for_main(module: ModuleType) -> None:
    """What the file saved when it ran as a script names its classes as those of `__main__`."""

    def look_up(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(module, name)

    vars(sys.modules["__main__"])["__getattr__"] = look_up


def _bring_in_adapter(cls: type) -> None:
    """An adapter may load only with the module that runs agents, which a file that just defines one need not import."""
    for trigger in adapter_loading.adapters():
        package = trigger.rpartition(".")[0]
        if package and any(each.__module__.startswith(f"{package}.") for each in cls.__mro__):
            with contextlib.suppress(ImportError):  # The program has a package of its own with that name.
                importlib.import_module(trigger)


def startable_for(found: Any, target: str, **options: Any) -> Startable:
    _bring_in_adapter(type(found))
    describe = starter_of(found)
    if describe is not None:
        startable: Startable = describe(found, **options)
    elif inspect.isroutine(found) or isinstance(found, functools.partial):
        startable = function_startable(found)
    else:
        kind = "a class" if isinstance(found, type) else f"a {type(found).__module__}.{type(found).__qualname__}"
        lost = "".join(f" {each.notice}" for each in fallbacks.in_force)
        raise Refused(
            f"{target} is {kind.replace('builtins.', '')}, which agdbg cannot start. It starts a function, a LangGraph "
            f"graph, or an agent of a supported framework: name one, or write a function that calls this.{lost}"
        )
    if options["checkpoints"] is not None and startable.threads is None:
        hint = f"; if it makes one, write {target}()" if describe is None else ""
        raise Refused(f"--checkpoints is for a LangGraph graph, and {target} is not one{hint}")
    return startable
