"""Records one actor: a root or a machine as a run, and any other child as a call."""

import collections
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agdbg.xstate.definition import Definition, is_machine
from agdbg.xstate.machine import Machine, is_internal, label, leaves
from agdbg.xstate.messages import Changed, Fields, Registered, event_type
from agdbg.xstate.recorder import Recorder
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.tracker import Tracker
from agent_hook.capture.walk import capture
from agent_hook.control import catalog
from agent_hook.control.waiting import How
from agent_hook.protocol.events import Emit, End, Enter, Failure, Graph, Intervention, Refusal, Snapshot, Start
from agent_hook.protocol.values import Json

_V5_SESSION = re.compile(r"x:\d+")
_EMPTY_ERROR = "the client sent no details: it turns an Error into {}"
_CUT = "is nested deeper than the client sends; pass serializationDepthLimit: 50 to createWebSocketInspector"


def payload(event: Fields | None) -> Json:
    return capture({key: value for key, value in (event or {}).items() if key != "type"} or None)


def is_outcome(event: Fields | None) -> bool:
    """Whether it tells a parent how its child ended."""
    return event_type(event).startswith(("xstate.done.actor", "xstate.error.actor"))


def _failure(error: Any) -> Failure:
    details = error if isinstance(error, dict) else {"message": error}
    message = details.get("message") or (capture(error) if error else _EMPTY_ERROR)
    return Failure(
        type=safe_text(details.get("name") or "Error"),
        message=safe_text(message),
        traceback=safe_text(details.get("stack") or ""),
    )


@dataclass(eq=False)
class Actor:
    recorder: Recorder
    registered: Registered
    name: str = ""
    call: int | None = None
    """None until its start is recorded."""
    machine: Machine | None = None
    backlog: collections.deque[Changed] = field(default_factory=collections.deque)
    touched: float = field(default_factory=time.monotonic)
    is_processing: bool = False
    outcome: Fields = field(default_factory=dict)
    """Its `output` or `error`, from the event that its parent was sent."""
    hold: int | None = None
    sent_by_hand: list[tuple[str, Callable[[], None]]] = field(default_factory=list)
    """Events that the program has agreed to take, and what to do once each is recorded."""
    _definition: Definition | None = None
    _context: Tracker | None = None

    def start(self, parent: "Actor | None", *, sends_functions: bool, complain: Callable[[str], None]) -> None:
        config, first = self.registered.machine, self.backlog[0] if self.backlog else None
        event = (first.event if first else None) or {}
        snapshot = first.snapshot if first else self.registered.snapshot
        has_states = is_machine(config) or (isinstance(snapshot, dict) and snapshot.get("value") is not None)
        self.name = self._choose_name(parent)
        given = capture(event.get("input")) if event_type(event).endswith("xstate.init") else None
        self.call = self.recorder.write(
            Start(
                call=parent.call if parent else None,
                kind="run" if has_states or parent is None else "tool",
                name=self.name,
                args=given if given is None or isinstance(given, dict) else {"input": given},
                branch=self.recorder.new_branch() if parent else None,
            )
        )
        if is_machine(config):
            is_v5 = event_type(event) == "xstate.init" or _V5_SESSION.fullmatch(self.registered.session_id)
            self._declare(config, not (is_v5 or sends_functions), complain)
        elif has_states:
            self.recorder.write(Graph(call=self.call, kind="statechart"))
        if has_states and self.machine is None:
            self.machine = Machine(Definition({}, hides_functions=True))
        if not event_type(event).endswith("xstate.init") and self.registered.snapshot:  # It was running already.
            self.backlog.appendleft(Changed(session_id=self.registered.session_id, snapshot=self.registered.snapshot))

    def _choose_name(self, parent: "Actor | None") -> str:
        actor_id, config = self.registered.actor_id, self.registered.machine
        if parent and parent._definition and actor_id in parent._definition.actor_names:
            return safe_text(parent._definition.actor_names[actor_id])
        own = config.get("id") if isinstance(config, dict) else None
        names = [name for name in (actor_id, own) if name and name != self.registered.session_id]
        return safe_text(names[0] if names else "machine" if is_machine(config) else "actor")

    def _declare(self, config: Fields, hides_functions: bool, complain: Callable[[str], None]) -> None:
        try:
            self._definition = Definition(config, hides_functions=hides_functions)
        except (TypeError, RecursionError) as error:
            complain(f"the definition of {self.name} cannot be read, so its states are learned: {error}")
            self.recorder.write(Graph(call=self.call, kind="statechart"))
            return
        if self._definition.is_cut:
            complain(f"{self.name} {_CUT}")
        graph = self._definition.graph
        graph.call = self.call
        self.recorder.write(graph)
        self.machine = Machine(self._definition)
        for node in graph.nodes:
            catalog.note("state", node.id)

    def apply(self, change: Changed) -> str | None:
        """Records what the event did. Returns the status that the actor ends with, if it does."""
        snapshot = change.snapshot if isinstance(change.snapshot, dict) else {"context": change.snapshot}
        status = {"done": "ok", "error": "error", "stopped": "cancelled"}.get(str(snapshot.get("status")))
        has_changed = self._record_context(snapshot.get("context"))
        if self.machine is not None:
            active = tuple(leaves(snapshot.get("value"))) or self.machine.active
            self._record_move(self.machine, change, active, has_changed or status is not None)
        elif not (is_internal(change.event) or change.is_manual):
            self.note(change.event)
        if status is not None:
            told: Fields = next((each["event"] for each in change.sent if is_outcome(each.get("event"))), {})
            data = (change.event or {}).get("data") if self.machine is None else None
            self.outcome = {"output": data, "error": data} | told | self.outcome | snapshot
        return status

    def note(self, event: Fields | None) -> None:
        self.recorder.write(Emit(call=self.call, name=label(event) or "event", data=payload(event)))

    def _record_context(self, context: Any) -> bool:
        if context is None:
            return False
        self._context = self._context or Tracker(self.recorder.journal)
        has_changed = self._context.update(context)
        if has_changed and (self.machine is not None or self.registered.parent_session_id is None):
            self.recorder.write(Snapshot(call=self.call, state=self._context.recorded))
        return has_changed

    def _record_move(self, machine: Machine, change: Changed, active: tuple[str, ...], has_changed: bool) -> None:
        event, is_external = label(change.event), not is_internal(change.event)
        moved = set(active) != set(machine.active)
        by_hand = next((each for each in self.sent_by_hand if each[0] == event), None)
        if event and is_external and not (moved or has_changed or by_hand or change.is_manual):
            is_refused = machine.must_have_refused(event) if change.transitions is None else not change.transitions
            if is_refused and (self._definition or change.transitions is not None):
                self.refuse(change.event, *machine.explain_refusal(event))
                return
        if event and is_external:
            machine.note_taken(event)
        reenters = any(isinstance(each, dict) and each.get("targetStateIds") for each in change.transitions or ())
        if moved or reenters or is_external:
            self._record_event(change, by_hand is not None, is_shown=moved or reenters)
        if active and (moved or reenters):
            newest = [state for state in active if state not in machine.active] or active
            self.recorder.write(Enter(call=self.call, state=newest[-1], event=event, active=list(active)))
            machine.active = active
        if by_hand is not None:
            self.sent_by_hand.remove(by_hand)
            by_hand[1]()

    def _record_event(self, change: Changed, by_hand: bool, *, is_shown: bool) -> None:
        """Once: as the end of the idle wait, or else in a row of its own if the transition's does not say it all."""
        data = None if is_internal(change.event) else payload(change.event)
        if self.hold is not None:
            self.wake("send" if by_hand else "program", event=label(change.event), data=data)
        elif by_hand:
            self.recorder.write(
                Intervention(call=self.call, word="send", subject=label(change.event) or "", after=data)
            )
        elif (data is not None or not is_shown) and not change.is_manual:
            self.note(change.event)

    def refuse(self, event: Fields | None, cause: str, message: str, *, by_hand: bool = False) -> None:
        self.recorder.write(
            Refusal(
                call=self.call,
                event=label(event) or "",
                cause=cause,
                message=safe_text(message),
                data=payload(event),
                by_hand=by_hand,
            )
        )

    def wake(self, how: How, **recorded: Any) -> None:
        if self.hold is not None:
            self.recorder.release(self.hold, how, **recorded)
            self.hold = None

    def end(self, status: str) -> None:
        self.wake("withdrawn")
        result = capture(self.outcome.get("output")) if status == "ok" else None
        error = _failure(self.outcome.get("error")) if status == "error" else None
        self.recorder.write(End(call=self.call, status=status, result=result, error=error))
        while self.sent_by_hand:
            self.sent_by_hand.pop()[1]()
