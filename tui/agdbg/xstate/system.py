"""The actors of one connection, and the order in which what they do is recorded.

XState reports a child's start before the transition that started it, and a child's end after the transition
that it caused. Each waits here for the other, so that the recording has cause before effect.
"""

import time
from collections.abc import Callable, Iterator

from agdbg.xstate.actor import Actor, is_outcome
from agdbg.xstate.definition import is_machine
from agdbg.xstate.messages import Changed, Fields, Received, Registered
from agdbg.xstate.recorder import Recorder

_PATIENCE_SECONDS = 1.0


class System:
    def __init__(self, recorder: Recorder, complain: Callable[[str], None], on_root: Callable[[Actor], None]) -> None:
        self.actors: dict[str, Actor] = {}
        self.sends_functions = False
        self._recorder = recorder
        self._complain = complain
        self._on_root = on_root
        self._children: dict[str | None, dict[Actor, None]] = {}
        self._ended: set[str] = set()

    def children(self, actor: Actor) -> list[Actor]:
        return list(self._children.get(actor.registered.session_id, ()))

    def _parent(self, actor: Actor) -> Actor | None:
        return self.actors.get(actor.registered.parent_session_id or "")

    def _lineage(self, actor: Actor | None) -> Iterator[Actor]:
        while actor is not None:
            yield actor
            actor = self._parent(actor)

    def root(self, actor: Actor) -> Actor:
        *_, root = self._lineage(actor)
        return root

    def register(self, message: Registered) -> None:
        if message.session_id in self.actors or message.session_id in self._ended:
            return
        if message.stopped and message.parent_session_id is not None:  # It ended before the client connected.
            self._ended.add(message.session_id)
            return
        above = self._lineage(self.actors.get(message.parent_session_id or ""))
        if message.session_id in (message.parent_session_id, *(each.registered.parent_session_id for each in above)):
            message.parent_session_id = None  # It cannot be its own ancestor.
        actor = self.actors[message.session_id] = Actor(self._recorder, message)
        self._children.setdefault(message.parent_session_id, {})[actor] = None

    def take(self, message: Received | Changed) -> None:
        if message.session_id in self._ended:
            return
        if message.session_id not in self.actors:
            self._complain("the client did not announce an actor; it keeps only 200 frames until it has connected")
            self.register(Registered(session_id=message.session_id))
        actor = self.actors[message.session_id]
        actor.is_processing = isinstance(message, Received) and not message.is_manual
        self._note_outcome(actor, message.source_session_id, message.event)
        if not actor.backlog:
            actor.touched = time.monotonic()
        if isinstance(message, Changed):
            actor.backlog.append(message)
            for each in list(self._lineage(actor)):
                self._advance(each)
        elif message.is_manual:
            self._start(actor)
            actor.note(message.event)

    def _note_outcome(self, parent: Actor, source: str | None, event: Fields | None) -> None:
        child = self.actors.get(source or "")
        if child is not None and event and is_outcome(event) and self._parent(child) is parent:
            child.outcome = event

    def _start(self, actor: Actor) -> None:
        for each in reversed(list(self._lineage(actor))):
            if each.call is None:
                parent = self._parent(each)
                each.start(parent, sends_functions=self.sends_functions, complain=self._complain)
                if parent is None:
                    self._on_root(each)

    def _advance(self, actor: Actor, *, patiently: bool = True) -> None:
        if actor.call is None and patiently and actor.registered.parent_session_id is not None:
            return
        if actor.registered.session_id in self.actors:
            self._start(actor)
        while actor.backlog:
            ending = [child for child in self.children(actor) if child.outcome and child.call is not None]
            if ending and patiently and is_outcome(actor.backlog[0].event):
                return
            for child in () if patiently else ending:
                self._end(child, "error" if "error" in child.outcome else "ok")
            status = actor.apply(actor.backlog.popleft())
            actor.touched = time.monotonic()
            for child in self.children(actor):
                if child.call is None:
                    self._start(child)
                    self._advance(child)
            if status is not None:
                self._end(actor, status)

    def _end(self, actor: Actor, status: str) -> None:
        for child in self.children(actor):
            self._start(child)
            self._end(child, "unfinished" if status == "unfinished" else "cancelled")
        actor.backlog.clear()
        actor.end(status)
        session = actor.registered.session_id
        del self.actors[session], self._children[actor.registered.parent_session_id][actor]
        self._children.pop(session, None)
        self._ended.add(session)

    def stop_waiting(self, patience: float = _PATIENCE_SECONDS) -> None:
        """Records what has waited too long for a frame, as after a late attach or a reconnection."""
        for actor in list(self.actors.values()):
            has_begun = actor.backlog or actor.registered.snapshot or is_machine(actor.registered.machine)
            is_stuck = actor.backlog or (actor.call is None and has_begun)
            if is_stuck and time.monotonic() - actor.touched >= patience:
                self._advance(actor, patiently=False)

    def close(self) -> None:
        self.stop_waiting(0)
        for actor in list(self.actors.values()):
            if actor.call is not None and actor.registered.session_id in self.actors and not self._parent(actor):
                self._end(actor, "unfinished")
