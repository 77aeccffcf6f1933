"""All the machines of a process: finds each one's record, and shows as idle those that have come to rest."""

import atexit
import contextlib
import functools
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from agent_hook.engine import hosting, placing
from agent_hook.engine.calls import Host
from agent_hook.engine.flow import follow
from agent_hook.errors import Refused
from agent_hook.kit.statecharts.injection import Injection
from agent_hook.kit.statecharts.listing import Listing
from agent_hook.kit.statecharts.places import Places
from agent_hook.kit.statecharts.view import Link, Shared
from agent_hook.kit.statecharts.watched import WatchedMachine
from agent_hook.protocol.commands import Ack, Send
from agent_hook.shield import record, shielded

Watched = WatchedMachine[Any]

# A shorter pause, between two triggers or while a machine is being put together, is not a rest.
_REST_SECONDS = 0.1


class _Entry(NamedTuple):
    shared: Shared
    models: dict[int, Watched]


class Registry:
    """Machines and models are known by their `id`, since they need not be hashable."""

    def __init__(self, session: Host) -> None:
        self.session = session
        self._lock = threading.RLock()
        self._entries: dict[int, _Entry] = {}
        self._places = Places()
        self._listing = Listing[Watched]()
        self._shown: list[Watched] = []
        self._dropped: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        """Work for the thread, because a garbage collection can also strike under one of the hook's locks."""
        self._is_closed = False
        threading.Thread(target=self._keep_up, name="agdbg-machines", daemon=True).start()
        atexit.register(self._close)
        with session.gate.changing():
            session.gate.send_to_machine = self._send

    def _entry(self, machine: Any) -> _Entry | None:
        entry = self._entries.get(id(machine))
        return entry if entry is not None and entry.shared.machine() is machine else None

    def shared_by(self, machine: Any) -> Shared | None:
        entry = self._entry(machine)
        return entry.shared if entry else None

    def find(self, machine: Any, model: Any) -> Watched | None:
        entry = self._entry(machine)
        watched = entry.models.get(id(model)) if entry else None
        return watched if watched is not None and watched.model() is model else None

    def add(self, kind: type[Watched], machine: Any, model: Any) -> None:
        with self._lock:
            entry = self._entry(machine)
            if entry is None:
                entry = self._entries[id(machine)] = _Entry(Shared(weakref.ref(machine)), {})
                self._when_dropped(machine, functools.partial(self._forget_machine, id(machine), entry))
        reference = _weakly(kind, machine, model)
        if reference() is None:
            return
        watched = kind(Link(entry.shared, reference, self.session, self._places, self._listing))
        with self._lock:
            if self.find(machine, model):  # Another thread came first.
                return
            watched.place = self._places.new(watched.title, placing.open_call(self.session))
            entry.models[id(model)] = watched
            if model is not machine and isinstance(reference, weakref.ref):
                self._when_dropped(model, functools.partial(self._forget_model, entry, id(model), watched))
        self._listing.put_first(watched.family, watched)

    def _when_dropped(self, owner: Any, forget: Callable[[], None]) -> None:
        weakref.finalize(owner, self._dropped.put, forget).atexit = False

    def _forget_machine(self, key: int, entry: _Entry) -> None:
        with self._lock:
            if self._entries.get(key) is entry:
                del self._entries[key]
        for model, watched in list(entry.models.items()):
            self._forget_model(entry, model, watched)

    def _forget_model(self, entry: _Entry, key: int, watched: Watched) -> None:
        watched.end_run()
        with self._lock:
            if entry.models.get(key) is watched:
                del entry.models[key]

    def _send(self, command: Send) -> Ack:
        """Serves a `send` that comes while nothing is idle."""
        with contextlib.ExitStack() as kept:
            alive = [each for each in self._listing.everyone() if kept.enter_context(each.kept_alive())]
            meant = [each for each in alive if each.chart.has_event(command.event)] or alive
            if len(meant) != 1:
                raise Refused(f"nothing is idle, and {len(meant) or 'no'} machines could be meant; `wait` for one")
            return Injection.between_transitions(meant[0], command).send()

    def _keep_up(self) -> None:
        while hosting.started is self.session and not self._is_closed:
            time.sleep(_REST_SECONDS / 2)
            self._update()

    @shielded
    def _update(self) -> None:
        while not self._dropped.empty():
            self._dropped.get()()
        count = len(self._listing)
        earlier, self._shown = self._shown, self._listing.to_show()
        if min(count, len(self._listing)) > len(self._shown):
            record("there are more machines than can be listed as idle, so only those that moved last are")
        for watched in set(earlier) - set(self._shown):
            with watched.lock.mutex:
                watched.leave_rest()
        for watched in sorted(self._shown, key=lambda each: each.moved_at):
            self._show(watched)

    @shielded
    def _show(self, watched: Watched) -> None:
        with watched.lock.mutex, watched.kept_alive() as is_alive:
            has_paused = time.monotonic() - max(watched.moved_at, watched.shared.changed_at) > _REST_SECONDS
            if self._is_closed or not (is_alive and has_paused and self._listing.has(watched.family, watched)):
                return
            if watched.place.has_outlived_parent:
                # The machine is most likely garbage. If it is not, its next trigger lists it again.
                self._listing.remove(watched.family, watched)
            elif watched.settle():
                watched.repeater.start_if_due()

    @shielded
    def _close(self) -> None:
        self._is_closed = True
        if hosting.started is not self.session:
            return
        with self._lock:
            everyone = [watched for entry in self._entries.values() for watched in entry.models.values()]
        for watched in reversed(everyone):
            with watched.kept_alive() as is_alive:
                if is_alive and not watched.is_async and self.session.answers is not None:
                    follow(watched.repeater.overdue())
            watched.end_run()
        self._update()


_registry: Registry | None = None


def current_registry() -> Registry | None:
    """A forked child, and each test that borrows the hook, has a session and a registry of its own."""
    return _registry if _registry is not None and _registry.session is hosting.started else None


def registry_of(session: Host) -> Registry:
    global _registry
    with session.gate.lock:
        _registry = current_registry() or Registry(session)
        return _registry


def _weakly(kind: type[Watched], machine: Any, model: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(model)
    except TypeError:  # A model such as a `SimpleNamespace` is looked up among its machine's models instead.
        owner, key = weakref.ref(machine), id(model)

    def look_up() -> Any:
        alive = owner()
        return None if alive is None else next((each for each in kind.models_of(alive) if id(each) == key), None)

    return look_up
