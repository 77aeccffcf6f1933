"""A state machine library: where its adapter finds the watched form of each machine."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from agent_hook.codec.classes import instances_of, loaded_subclasses
from agent_hook.engine import hosting
from agent_hook.kit.statecharts import ownership
from agent_hook.kit.statecharts.registry import current_registry, registry_of
from agent_hook.kit.statecharts.watched import WatchedMachine
from agent_hook.process import switch
from agent_hook.shield import shielded

W = TypeVar("W", bound=WatchedMachine[Any])

_START_SECONDS = 30
_POLL_SECONDS = 0.1


class Library(Generic[W]):
    def __init__(self, package: str, kind: type[W]) -> None:
        """`package` is the name that the library is imported by. Its objects are left out of a machine's state."""
        self._kind = kind
        ownership.libraries.add(package)

    @shielded
    def find(self, machine: Any, model: Any) -> W | None:
        """None unless that model is already watched."""
        registry = current_registry()
        watched = registry.find(machine, model) if registry else None
        return watched if isinstance(watched, self._kind) else None

    @shielded
    def watch(self, machine: Any, model: Any) -> W | None:
        """None while the hook is off, and for a machine that only an installed library touches."""
        if watched := self.find(machine, model):
            return watched
        if switch.is_on and (ownership.has_programs_class(machine, model) or ownership.is_called_by_program()):
            return self._add(machine, model)
        return None

    def _add(self, machine: Any, model: Any) -> W | None:
        if session := switch.session():
            registry_of(session).add(self._kind, machine, model)
        return self.find(machine, model)

    def watch_existing(self, machine_class: type) -> None:
        """For the machines that were built before the hook was turned on. Its session starts just after this."""
        found = instances_of(loaded_subclasses(machine_class))
        if found:
            threading.Thread(target=self._adopt, args=[found], name="agdbg-machines", daemon=True).start()

    @shielded
    def _adopt(self, machines: list[Any]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while hosting.started is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        for machine in machines if hosting.started else ():
            for model in list(self._kind.models_of(machine)):
                if ownership.is_in_main_module(machine, model) or ownership.has_programs_class(machine, model):
                    self._add(machine, model)

    @contextlib.contextmanager
    def changing(self, machine: Any) -> Iterator[None]:
        """Around a change to the machine's states or transitions, after which its chart is read again."""
        registry = current_registry()
        shared = registry.shared_by(machine) if registry else None
        if shared is None:
            yield
            return
        shared.changed_at = time.monotonic()
        try:
            yield
        finally:
            with shared.lock.mutex:
                shared.chart = None
