"""One module or package per framework, loaded only once the program has imported that framework."""

import functools
import importlib
import importlib.abc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from agent_hook import shield


class Supported(NamedTuple):
    adapter: str
    """Its module, which has an `install()`."""
    distribution: str
    versions: str


ADAPTERS = {
    "langgraph.pregel": Supported("langgraph", "langgraph", ">=1.2.15,<2"),
    "pydantic_ai": Supported("pydantic_ai", "pydantic-ai-slim", ">=2.64,<3"),
    "agents.run": Supported("openai_agents", "openai-agents", ">=0.30,<0.31"),
    "openai": Supported("clients.openai", "openai", ">=2,<4"),
    "anthropic": Supported("clients.anthropic", "anthropic", ">=2,<3"),
    "transitions.core": Supported("machines.transitions", "transitions", ">=0.9.3,<0.10"),
    "transitions.extensions.asyncio": Supported("machines.transitions.extensions", "transitions", ">=0.9.3,<0.10"),
    "statemachine.statemachine": Supported("machines.statemachine", "python-statemachine", ">=3.2.2,<4"),
    "dreadnode.agents.agent": Supported("dreadnode", "dreadnode", ">=2.0.52,<3"),
    "agent_actions.workflow.coordinator": Supported("agent_actions", "agent-actions", ">=2,<3"),
}
"""By the module whose import brings each adapter in."""

_installed: set[Supported] = set()
_installing: list[Supported] = []


@functools.cache
def watch_imports() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    for trigger in ADAPTERS:
        if trigger in sys.modules:
            _install(trigger)


def _install(trigger: str) -> None:
    supported = ADAPTERS[trigger]
    if supported in _installed or supported.distribution in os.environ.get("AGDBG_WITHOUT", "").split(","):
        return
    _installed.add(supported)
    _installing.append(supported)
    try:
        importlib.import_module(f"{__name__}.{supported.adapter}").install()
    except Exception as error:
        note_blind_spot(f"its adapter cannot load ({shield.describe(supported.adapter, error)})")
    finally:
        _installing.remove(supported)


def note_blind_spot(cause: str) -> None:
    """For the adapter that is being installed, which cannot see some of its framework's calls."""
    from importlib import metadata

    from agent_hook.process import fail_closed

    _, name, versions = _installing[-1]
    try:
        found = f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        found = f"this copy of {name}"
    fail_closed.note_blind_spot(
        f"breakpoints and replays cannot work on {found}: {cause}. agdbg supports {name}{versions}; "
        f"install that, or set AGDBG_WITHOUT={name} to leave its calls unheld."
    )


def is_installing() -> bool:
    return bool(_installing)


class _ImportWatcher(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ADAPTERS or ADAPTERS[name] in _installed:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _InstallingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _InstallingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _install(module.__name__)
