"""Loads each adapter once the program has imported its framework.

Adapters are entry points of the group `agent_hook.adapters`. An entry point's name is the module whose import brings
the adapter in, and its value is the adapter's module, which wraps the framework as it is imported.
"""

import functools
import importlib
import importlib.abc
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agent_hook import shield
from agent_hook.engine import hosting
from agent_hook.unguarded import off_the_loop

if TYPE_CHECKING:
    from agent_hook.engine.calls import Host


@dataclass
class Loading:
    """An adapter that is being loaded. Its `kit.Adapter` fills in what it supports."""

    distribution: str
    versions: str = ""


loading: list[Loading] = []
_loaded: set[str] = set()
_start_session: "Callable[[], Host | None]" = lambda: None  # noqa: E731


class LeftOut(BaseException):
    """Ends the loading of an adapter that the user, or the adapter itself, has turned down."""


@functools.cache
@off_the_loop()
def adapters() -> dict[str, str]:
    """The module of each adapter, by the module whose import brings it in."""
    return {each.name: each.value for each in metadata.entry_points(group="agent_hook.adapters")}


@functools.cache
def watch_imports(start_session: "Callable[[], Host | None]") -> None:
    global _start_session
    _start_session, triggers = start_session, adapters()
    if not triggers:
        _note_problem(
            "breakpoints and replays cannot work on any framework: agdbg's adapters are found through its package's "
            "metadata, which is missing or out of date here. Install agdbg again with pip."
        )
    sys.meta_path.insert(0, _ImportWatcher())
    for trigger in triggers:
        if trigger in sys.modules:
            _load(trigger)


def _load(trigger: str) -> None:
    if trigger in _loaded:
        return
    _loaded.add(trigger)
    loading.append(Loading(trigger.partition(".")[0]))
    try:
        importlib.import_module(adapters()[trigger])
    except LeftOut:
        pass
    except Exception as error:
        note_blind_spot(f"its adapter cannot load ({shield.describe(adapters()[trigger], error)})")
    finally:
        loading.pop()


def note_blind_spot(cause: str) -> None:
    """For the adapter that is being loaded, which cannot see some of its framework's calls."""
    name, versions = loading[-1].distribution, loading[-1].versions
    try:
        found = f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        found = f"this copy of {name}"
    _note_problem(
        f"breakpoints and replays cannot work on {found}: {cause}. agdbg supports {name}{versions}; "
        f"install that, or set AGDBG_WITHOUT={name} to leave its calls unheld.",
    )


def _note_problem(problem: str) -> None:
    from agent_hook.process import fail_closed

    fail_closed.note_blind_spot(_start_session() if "AGDBG_LAUNCH" in os.environ else hosting.started, problem)


class _ImportWatcher(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in adapters() or name in _loaded:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _ThenLoadAdapter(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _ThenLoadAdapter:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _load(module.__name__)
