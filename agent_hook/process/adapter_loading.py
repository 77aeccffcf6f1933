"""Loads each adapter once the program has imported its framework.

Adapters are entry points of the group `agent_hook.adapters`. An entry point's name is the module whose import brings
the adapter in, and its value is the adapter's module, which wraps the framework as it is imported.
"""

import functools
import importlib
import operator
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agent_hook import shield
from agent_hook.engine import hosting
from agent_hook.storage.installed import entry_points
from agent_hook.unguarded import off_the_loop

if TYPE_CHECKING:
    from agent_hook.engine.calls import Host


@dataclass
class Loading:
    """An adapter that is being loaded. Its `kit.Adapter` fills in what it supports."""

    distribution: str
    versions: str = ""
    falls_back: bool = False
    on_fall_back: Callable[[], object] = lambda: None
    undo: list[Callable[[], object]] = field(default_factory=list)
    """Each takes back one of its changes to the framework."""


_WHEN_ARMED = "agent_hook.armed"
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "==": operator.eq}
loading: list[Loading] = []
_loaded: set[str] = set()
_start_session: "Callable[[], Host | None]" = lambda: None  # noqa: E731


class LeftOut(BaseException):
    """Ends the loading of an adapter that the user, or the adapter itself, has turned down."""


class _GivesWay(BaseException):
    """Ends the loading of an adapter whose framework is left to the wire and the tool layers. It carries the cause."""


@functools.cache
@off_the_loop()
def adapters() -> dict[str, str]:
    """The module of each adapter, by the module whose import brings it in."""
    return entry_points("agent_hook.adapters")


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


def is_left_out(name: str) -> bool:
    return name in os.environ.get("AGDBG_WITHOUT", "").split(",")


@shield.fails_open
def load_for_breakpoints() -> None:
    """The adapter that costs too much for a program which is only watched."""
    if _WHEN_ARMED in adapters() and not is_left_out("socket"):
        importlib.import_module(adapters()[_WHEN_ARMED])


def _load(trigger: str) -> None:
    if trigger in _loaded:
        return
    _loaded.add(trigger)
    loading.append(Loading(trigger.partition(".")[0]))
    try:
        try:
            importlib.import_module(adapters()[trigger])
        except Exception as error:
            note_blind_spot(f"its adapter cannot load ({shield.describe(adapters()[trigger], error)})")
    except LeftOut:
        pass
    except _GivesWay as cause:
        _fall_back(loading[-1], str(cause))
    finally:
        loading.pop()


def check_version() -> None:
    """For the adapter that is being loaded. A framework without metadata is judged by its seams alone."""
    adapter = loading[-1]
    if adapter.falls_back and (version := _version_of(adapter.distribution)):
        for sign, bound in re.findall(r"([<>=]=?)\s*([\d.]+)", adapter.versions):
            if not _COMPARISONS[sign](_release(version), _release(bound)):
                raise _GivesWay("its adapter is not tested with this version")


def _release(version: str) -> tuple[int, ...]:
    numbers = re.split(r"[^\d.]", version)[0].split(".")
    return tuple(int(each or 0) for each in [*numbers, "", "", ""][:4])


@off_the_loop()
def _version_of(distribution: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _installed(distribution: str) -> str:
    return f"{distribution} {version}" if (version := _version_of(distribution)) else f"this copy of {distribution}"


def note_blind_spot(cause: str) -> None:
    """For the adapter that is being loaded, which cannot see some of its framework's calls."""
    if loading[-1].falls_back:
        raise _GivesWay(cause)
    name, versions = loading[-1].distribution, loading[-1].versions
    _note_problem(
        f"breakpoints and replays cannot work on {_installed(name)}: {cause}. agdbg supports {name}{versions}; "
        f"install that, or set AGDBG_WITHOUT={name} to leave its calls unheld.",
    )


def _fall_back(adapter: Loading, cause: str) -> None:
    """Half an adapter would claim tools that it cannot hold, so all of it is taken back."""
    from agent_hook.process import fail_closed, fallbacks

    while adapter.undo:
        adapter.undo.pop()()
    session = session_for_notices()  # A child process may have none yet, and without one no fault fails closed.
    shield.shielded(adapter.on_fall_back)()
    name = adapter.distribution
    fail_closed.note_fallback(session, fallbacks.Fallback(name, _installed(name), adapter.versions, cause))


def _note_problem(problem: str) -> None:
    from agent_hook.process import fail_closed

    fail_closed.note_blind_spot(session_for_notices(), problem)


def session_for_notices() -> "Host | None":
    return _start_session() if "AGDBG_LAUNCH" in os.environ else hosting.started


class _ImportWatcher:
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
