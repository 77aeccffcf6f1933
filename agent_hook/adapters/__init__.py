"""One module or package per framework, loaded only once the program has imported that framework."""

import functools
import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from agent_hook.shield import shielded

ADAPTERS = {
    "langgraph.pregel": "langgraph",
    "pydantic_ai": "pydantic_ai",
    "agents.run": "openai_agents",
    "openai": "clients.openai",
    "anthropic": "clients.anthropic",
    "transitions.core": "machines.transitions",
    "transitions.extensions.asyncio": "machines.transitions.extensions",
    "statemachine.statemachine": "machines.statemachine",
    "dreadnode.agents.agent": "dreadnode",
    "agent_actions.workflow.coordinator": "agent_actions",
}
"""The module whose import brings each adapter in. An adapter's module has an `install()`."""

_installed: set[str] = set()


@functools.cache
def watch_imports() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    for trigger in ADAPTERS:
        if trigger in sys.modules:
            _install(trigger)


@shielded
def _install(trigger: str) -> None:
    if ADAPTERS[trigger] not in _installed:
        _installed.add(ADAPTERS[trigger])
        importlib.import_module(f"{__name__}.{ADAPTERS[trigger]}").install()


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
