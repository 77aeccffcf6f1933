"""All the machines of a process: finds each one's record, and lists as idle those that have come to rest."""

import atexit
import collections
import contextlib
import functools
import gc
import itertools
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from agent_hook.adapters.machines.injection import Injection
from agent_hook.adapters.machines.ownership import has_programs_class, is_called_by_program, is_in_main_module
from agent_hook.adapters.machines.places import Places
from agent_hook.adapters.machines.view import Known
from agent_hook.adapters.machines.watched import Watched
from agent_hook.engine.flow import follow
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.commands import Ack, Send
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session

W = TypeVar("W", bound=Watched)

# A shorter pause, between two triggers or while a machine is being put together, is not a rest.
_REST_SECONDS = 0.1
_MOST_LISTED_OF_A_CLASS = 20
_MOST_LISTED = 60
_START_SECONDS = 30


class Registry:
    def __init__(self, session: "Session") -> None:
        self.session = session
        self._lock = threading.RLock()
        self._known: dict[int, Known] = {}
        self._recent: dict[str, collections.OrderedDict[Watched, None]] = {}
        self._listed: list[Watched] = []
        self.places = Places()
        self._dropped: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        """Work for the thread: a collection can strike anywhere, also under one of the hook's locks."""
        self._is_closed = False
        threading.Thread(target=self._keep_up, name="agdbg-machines", daemon=True).start()
        atexit.register(self._close)
        with session.gate.changing():
            session.gate.send_to_machine = self._send

    def known(self, machine: Any) -> Known | None:
        known = self._known.get(id(machine))
        return known if known is not None and known.machine() is machine else None

    def find(self, machine: Any, model: Any) -> Watched | None:
        known = self.known(machine)
        watched = known.models.get(id(model)) if known else None
        return watched if watched is not None and watched.model() is model else None

    def add(self, kind: type[W], machine: Any, model: Any) -> Watched | None:
        with self._lock:
            known = self.known(machine)
            if known is None:
                known = self._known[id(machine)] = Known(weakref.ref(machine))
                self._when_dropped(machine, functools.partial(self._forget_machine, id(machine), known))
        reference = _weakly(model, machine)
        if reference() is None:
            return None
        made = kind(self, known, reference)
        with self._lock:
            if watched := self.find(machine, model):
                return watched
            known.models[id(model)] = made
            self.places.add(made)
            if model is not machine and isinstance(reference, weakref.ref):
                self._when_dropped(model, functools.partial(self._forget_model, id(model), made))
        self.list_first(made)
        return made

    def _when_dropped(self, owner: Any, forget: Callable[[], None]) -> None:
        weakref.finalize(owner, self._dropped.put, forget).atexit = False

    def _forget_machine(self, key: int, known: Known) -> None:
        with self._lock:
            if self._known.get(key) is known:
                del self._known[key]
        for model, watched in list(known.models.items()):
            self._forget_model(model, watched)

    def _forget_model(self, key: int, watched: Watched) -> None:
        watched.end_run()
        with self._lock:
            if watched.known.models.get(key) is watched:
                del watched.known.models[key]
        self.places.forget(watched)

    # Which are listed as idle.

    def list_first(self, watched: Watched) -> None:
        with self._lock:
            recent = self._recent.setdefault(watched.family, collections.OrderedDict())
            recent[watched] = None
            recent.move_to_end(watched)

    def unlist(self, watched: Watched) -> None:
        with self._lock:
            recent = self._recent.get(watched.family)
            if recent is not None:
                recent.pop(watched, None)
                if not recent:
                    del self._recent[watched.family]

    def _send(self, command: Send) -> Ack:
        with self._lock:
            everyone = [watched for recent in self._recent.values() for watched in recent]
        with contextlib.ExitStack() as kept:
            alive = [each for each in everyone if kept.enter_context(each.kept_alive())]
            meant = [each for each in alive if each.chart.has_event(command.event)] or alive
            if len(meant) != 1:
                raise Refused(f"nothing is idle, and {len(meant) or 'no'} machines could be meant; `wait` for one")
            return Injection.between_transitions(meant[0], command).send()

    def _keep_up(self) -> None:
        while switch.started_session() is self.session and not self._is_closed:
            time.sleep(_REST_SECONDS / 2)
            self._update()

    @shielded
    def _update(self) -> None:
        while not self._dropped.empty():
            self._dropped.get()()
        with self._lock:
            newest = [list(itertools.islice(reversed(each), _MOST_LISTED_OF_A_CLASS)) for each in self._recent.values()]
        earlier = self._listed
        by_turns = itertools.chain.from_iterable(itertools.zip_longest(*newest))
        self._listed = list(itertools.islice(filter(None, by_turns), _MOST_LISTED))
        for watched in set(earlier) - set(self._listed):
            with watched.lock.mutex:
                watched.leave_rest()
        for watched in sorted(self._listed, key=lambda each: each.stirred):
            self._show(watched)

    @shielded
    def _show(self, watched: Watched) -> None:
        with watched.lock.mutex, watched.kept_alive() as is_alive:
            has_paused = time.monotonic() - max(watched.stirred, watched.known.changed) > _REST_SECONDS
            if self._is_closed or not (is_alive and has_paused and watched in self._recent.get(watched.family, ())):
                return
            if self.places.has_outlived_parent(
                watched
            ):  # Most likely garbage. If it is not, its next trigger lists it.
                self.unlist(watched)
            elif watched.settle():
                watched.repeater.start_if_due()

    @shielded
    def _close(self) -> None:
        self._is_closed = True
        if switch.started_session() is not self.session:
            return
        with self._lock:
            everyone = [watched for known in self._known.values() for watched in known.models.values()]
        for watched in reversed(everyone):
            with watched.kept_alive() as is_alive:
                if is_alive and not watched.is_async and self.session.answers is not None:
                    follow(each for each in watched.repeater.overdue())
            watched.end_run()
        self._update()


_registry: Registry | None = None


def current_registry() -> Registry | None:
    """A forked child, and each test that borrows the hook, has a session and a registry of its own."""
    return _registry if _registry is not None and _registry.session is switch.started_session() else None


@shielded
def find(kind: type[W], machine: Any, model: Any) -> W | None:
    registry = current_registry()
    watched = registry.find(machine, model) if registry else None
    return watched if isinstance(watched, kind) else None


@shielded
def watch(kind: type[W], machine: Any, model: Any, *, is_programs: bool = False) -> W | None:
    """None while the hook is off, and for a machine that only a library touches."""
    global _registry
    if watched := find(kind, machine, model):
        return watched
    if not switch.is_on or not (is_programs or has_programs_class(machine, model) or is_called_by_program()):
        return None
    session = switch.session()
    if session is None:
        return None
    with session.gate.lock:
        registry = _registry = current_registry() or Registry(session)
    registry.add(kind, machine, model)
    return find(kind, machine, model)


def watch_existing(kind: type[W], cls: type, models_of: Callable[[Any], Iterable[Any]]) -> None:
    """For the machines that were built before the hook was turned on. Its session starts just after this."""
    found = [each for each in gc.get_objects() if issubclass(type(each), cls)]

    @shielded
    def adopt() -> None:
        deadline = time.monotonic() + _START_SECONDS
        while switch.started_session() is None and time.monotonic() < deadline:
            time.sleep(_REST_SECONDS)
        for machine in found if switch.started_session() else ():
            for model in models_of(machine):
                watch(kind, machine, model, is_programs=is_in_main_module(machine, model))

    if found:
        threading.Thread(target=adopt, name="agdbg-machines", daemon=True).start()


def _weakly(model: Any, machine: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(model)
    except TypeError:  # Such as a `SimpleNamespace`, which is then looked up among its machine's models.
        owner, key = weakref.ref(machine), id(model)
        return lambda: next((each for each in getattr(owner(), "models", ()) if id(each) == key), None)
