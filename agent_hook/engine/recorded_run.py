"""A run while the hook is on: its state, its counters, and the stop points that lie in it."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from agent_hook import shield
from agent_hook.capture.edits import Fields, edit
from agent_hook.capture.failures import capture_failure
from agent_hook.capture.locations import calling_line
from agent_hook.capture.redact import is_secret_name
from agent_hook.capture.scalars import capture_scalar, safe_text
from agent_hook.capture.shapes import IMMUTABLE_TYPES
from agent_hook.capture.tracker import Tracker
from agent_hook.capture.walk import Shadow, capture_named
from agent_hook.codec.describing import describe_types
from agent_hook.control import catalog
from agent_hook.control.machine import Decision
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.totals import Totals
from agent_hook.control.waiting import Site, Verdict, Waiting
from agent_hook.engine.calls import Call
from agent_hook.engine.side_effects import Footprint, credit
from agent_hook.errors import Refused
from agent_hook.process import fail_closed
from agent_hook.protocol.events import Graph, Snapshot, Start, Usage
from agent_hook.protocol.replies import message_list_key
from agent_hook.protocol.values import ABSENT, Json, Path, placeholder, same
from agent_hook.shield import fails_open, shielded
from agent_hook.statechart.reading import read_machine

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_MOST_TRACKERS = 64
_UNREADABLE = placeholder("opaque", "unreadable state")
_reading_state = threading.local()


class ActiveRun(Call):
    is_implicit = False
    replays_state = True
    """Whether a replay compares its state, and makes the changes of the calls that it answers."""
    is_changed_in_place = True
    """Whether its calls can change its state, as opposed to returning updates."""
    answers_its_interrupt = False
    """In a replay: the recorded program itself answered the interrupt that it is about to get."""
    say: Callable[[str], None] | None = None
    """Adds a user message, where a framework has a place for one."""
    _is_state_unreadable = False

    def __init__(
        self,
        session: "Session",
        name: str,
        *,
        state: Any = None,
        thread_id: str | None = None,
        parent: Call | None = None,
        apart: bool = False,
    ) -> None:
        """A run that is `apart` has no stop points."""
        super().__init__(session, "run", name, {}, parent=parent)
        self.run_record = self
        self.frame.is_run = True
        self.thread_id = None if thread_id is None else safe_text(thread_id)
        self.apart: bool = apart or (parent is not None and parent.run_record.apart)
        self._outer_runs: tuple[ActiveRun, ...] = tuple(parent.run_record.with_enclosing_runs()) if parent else ()
        self.entered: str | None = None
        self.state = state
        self.state_is_copy = False
        self.on_end: list[Callable[[], object]] = []
        self.captured_state: Json = ABSENT
        self.footprints: dict[Call, Footprint] = {}
        """Of the model and tool calls at work in it, or in a run nested in it."""
        self.shadow: Shadow | None = None
        """Of its state, only while there are footprints: it keeps the program's objects alive."""
        self._state_is_implied = state is None
        self._state_at_last_stop: Json = ABSENT
        self._last_live_state = 0
        self._lock = threading.RLock()
        self.recent: dict[int, Shadow] | None = None if self.is_changed_in_place else {}
        """Only for a graph, whose state keeps those records alive anyway."""
        self._state_tracker = Tracker(session.journal, self.recent)
        self._trackers: dict[tuple[str, str], Tracker] = {}
        self._totals = Totals()

    @shielded
    def begin(self) -> None:
        self.session.note_run()
        self.where = calling_line() or self.defined_at
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        self.captured_args, recorded = self.capture_args(self) if self.args else (None, None)
        start = Start(
            args=recorded,
            call=self.parent.id if self.parent else None,
            kind="run",
            name=safe_text(self.name),
            where=self.where,
            thread_id=self.thread_id,
            test=safe_text(test) or None,
            is_implicit=self.is_implicit,
            by_hand=self.apart,
            branch=self.frame.side_branch,
        )
        self.id = self.frame.started = self.session.journal.write(start)
        self.session.open_runs[self.id] = self
        self.snapshot(self)
        self._state_at_last_stop = self.captured_state

    @fails_open
    def end(self, error: BaseException | None = None) -> None:
        while self.on_end:
            self.on_end.pop()()
        super().end(error)
        self.session.open_runs.pop(self.id, None)
        with self.session.gate.lock:
            self.session.gate.control.forget_run(self.id)
        self._trackers.clear()

    def last_phase(self, error: BaseException | None) -> str | None:
        """The stop point at the end of the run, where a last change of state or an error can still be caught."""
        if error is None:
            return "after"
        return self.fail(error) if isinstance(error, Exception) else None

    @fails_open
    def declare_machine(self, machine: Mapping[str, Any]) -> None:
        self.declare(read_machine(machine))

    @shielded
    def declare(self, graph: Graph) -> None:
        for node in graph.nodes:
            catalog.note(node.kind, node.id if node.kind == "state" else node.name)
        self.session.journal.write(replace(graph, call=self.id))
        if self.session.answers is not None:
            self.session.answers.declared(self, graph)

    # Counters.

    def with_enclosing_runs(self) -> tuple["ActiveRun", ...]:
        return self, *self._outer_runs

    def note_start(self, call: Call) -> None:
        if call.kind == "model" and self._state_is_implied:
            self.state_is_copy = call.args_are_copies
            self._imply_state(call.args)
        if call.kind in ("model", "tool") and self._can_be_touched_by(call):
            Footprint(call).begin()
        elif self.state is not None:
            self.snapshot(call.parent or self)
        self.count(call.kind, call.name)
        for run in self._outer_runs:
            run.note_inner_start(call)

    def note_inner_start(self, call: Call) -> None:
        """A call has started in a run nested in this one."""

    def _can_be_touched_by(self, call: Call) -> bool:
        """Whether there is a state, or an argument, that the call could change or hand back."""
        if self.state is not None or not IMMUTABLE_TYPES.issuperset(map(type, call.args.values())):
            return True
        return bool(self._outer_runs) and any(run.state is not None for run in self._outer_runs)

    @fails_open
    def note_end(self, call: Call, status: str) -> Json:
        footprint, call.footprint = call.footprint, None
        return footprint and footprint.end(is_cancelled=status == "cancelled")

    def forget(self, call: Call) -> None:
        with self._lock:
            self.footprints.pop(call, None)
            self.shadow = self.shadow if self.footprints else None

    def count(self, kind: str, name: str) -> None:
        for run in (self, *self._outer_runs):
            run._totals.count(kind, name)

    def count_usage(self, usage: Usage | None, model: str = "model", *, of_reply: bool = True) -> None:
        for run in self.with_enclosing_runs():
            run._totals.spend(model, usage, is_call=of_reply)

    def estimate_usage(self, usage: Usage | None, model: str, prompt: Json, reply: Json) -> None:
        for run in self.with_enclosing_runs():
            run._totals.estimate(usage, model, prompt, reply)

    # State and arguments.

    def _imply_state(self, args: dict[str, Any]) -> None:
        key = message_list_key(args)
        if key is None:
            key = message_list_key({name: capture_named(name, v[:1]) for name, v in args.items() if type(v) is list})
        if key is not None:
            self.state = self.state or {}
            self.state["messages"] = args[key]

    def live_state(self) -> Any:
        return self.state() if _is_function(self.state) else self.state

    def snapshot(self, writer: Call, label: str | None = None) -> None:
        """Records the state if it changed, as the work of `writer`."""
        if (self.state is None and label is None) or getattr(_reading_state, "busy", False):
            return
        try:
            self._record_state(writer, label)
            self._is_state_unreadable = False
        except Exception as error:  # Often the program's own state function. Only what asks for the state must hold.
            shield.report("reading the state", error)
            self._is_state_unreadable = True

    @property
    def current_state(self) -> Json:
        """For breakpoints, which must not be decided on an earlier state when the present one cannot be read."""
        return _UNREADABLE if self._is_state_unreadable else self.captured_state

    def _record_state(self, writer: Call, label: str | None) -> None:
        at_work = list(self.footprints.values()) if self.is_changed_in_place and not self._state_is_implied else []
        finished = [each.call for each in list(self.footprints.values()) if each.is_finished]
        _reading_state.busy = True  # The program's state function may itself call something traced.
        try:
            live = self.live_state()
        finally:
            _reading_state.busy = False
        with self._lock:
            self._last_live_state = id(live)
            shadow = self._state_tracker.walk(live, open_instance=True)
            self.shadow = shadow if at_work else None
            if self._state_tracker.record(shadow) or label is not None:
                before, self.captured_state = self.captured_state, self._state_tracker.json
                event = Snapshot(call=writer.id, state=self._state_tracker.recorded, label=label)
                if credit(event, self, writer, at_work) and before is not ABSENT:
                    event.types = _describe_new_types(live, self.captured_state, before)
                self.session.journal.write(event)
        for call in finished:
            self.forget(call)

    def redo_change(self, state: Json, writer: Call) -> None:
        """Unlike the user's own edit, a replayed one is seen by `break watch`."""
        last_seen = self._state_at_last_stop
        self.edit_state(("state",), state, writer)
        self._state_at_last_stop = last_seen

    def record_edit(self, writer: Call) -> None:
        """The user's own change, which `break watch` should not report back to them."""
        self.snapshot(writer)
        self._state_at_last_stop = self.captured_state

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        before = self.captured_state
        live = self.live_state()
        edit(live, path, value, Fields(messages=Any) if self._state_is_implied else Any, in_place=True)
        self.record_edit(writer)
        if same(before, self.captured_state) and self.live_state() is not live:
            raise Refused("the state function returns a copy, so this edit did not reach the agent")

    def warn_of_state_edit(self, call: Call) -> str | None:
        """What the user should know of an edit made at this call."""
        return None

    def capture_args(self, call: Call) -> tuple[Json, Json]:
        """The arguments as JSON, and as they are recorded."""
        captured, recorded = {}, {}
        for name, value in call.args.items():
            key = safe_text(name) if not name.isidentifier() else name
            if is_secret_name(name):
                captured[key] = recorded[key] = capture_named(name, value)
            elif type(value) in IMMUTABLE_TYPES:
                captured[key] = recorded[key] = capture_scalar(value)
            else:
                captured[key], recorded[key] = self.capture_tracked((call.kind, name), value)
        return captured, recorded

    def capture_tracked(self, slot: tuple[str, str], value: Any) -> tuple[Json, Json]:
        """A value that may be passed again, a little changed, in the same slot of a later call."""
        scalar = capture_scalar(value)
        if scalar is not ABSENT:
            return scalar, scalar
        with self._lock:
            tracker = self._state_tracker
            if value is not self.state or tracker.json is ABSENT:
                if slot not in self._trackers and len(self._trackers) >= _MOST_TRACKERS:
                    self._trackers.clear()
                if slot not in self._trackers:
                    self._trackers[slot] = Tracker(self.session.journal, self.recent)
                tracker = self._trackers[slot]
                tracker.update(value, open_instance=id(value) == self._last_live_state)
            return tracker.json, tracker.recorded

    # Stop points.

    def lets_pass(self, frame: Frame) -> bool:
        """Whether a stop point has nothing to do: no state to record, and nothing armed, aborted or replayed."""
        if self.state is not None or self.session.answers is not None:
            return False
        try:
            return not (self.session.gate.is_armed or frame.aborted_run)
        except Exception:  # The way through the stop point meets it again, behind the shield.
            return False

    def arrive(
        self,
        call: Call,
        frame: Frame,
        subject: str,
        name: str,
        phase: str,
        mode: str,
        site: Callable[[Stop], Site],
        insist: str | None = None,
    ) -> Waiting | Verdict | None:
        """A hold to wait at, a verdict to obey at once, or None to pass. `insist` is a reason to hold regardless."""
        gate = self.session.gate
        previous_state, self._state_at_last_stop = self._state_at_last_stop, self.captured_state
        if self.apart or not (gate.is_armed or insist or frame.aborted_run):
            return None
        try:
            return self._decide(call, self.stop(call, frame, subject, name, phase), previous_state, mode, site, insist)
        except Exception as error:
            if not (insist or gate.control.is_armed_by_user):
                raise
            shield.record(fault := shield.describe("a stop point", error))
            return fail_closed.hold_at_fault(call, Stop(frame, self.id, subject, safe_text(name), phase), fault, mode)

    def _decide(
        self, call: Call, stop: Stop, previous_state: Json, mode: str, site: Callable[[Stop], Site], insist: str | None
    ) -> Waiting | Verdict | None:
        gate, frame, phase = self.session.gate, stop.frame, stop.phase
        stop.previous_state = previous_state
        if self.parent is not None and (gate.control.has_breakpoint("if") or gate.control.has_breakpoint("watch")):
            stop.outer = [
                inner.parent.run_record._stop_around(inner.parent, frame)
                for inner in self.with_enclosing_runs()
                if inner.parent
            ]
        if gate.control.has_breakpoint("finding"):
            has_ended = frame is call.frame and phase in ("after", "error")
            stop.findings = self.session.current_findings(call, has_ended=has_ended)
        with gate.lock:  # In one piece, or a hold could open just after a `detach` had cleared them all.
            decision = gate.decide(stop) or (Decision(insist) if insist else None)
            if decision is None:
                return None
            return Verdict("abort") if decision.aborts else gate.open(stop, site(stop), decision, mode=mode)

    def _stop_around(self, call: Call, frame: Frame) -> Stop:
        """This run's view of a stop point in a run nested in `call`."""
        self.snapshot(call)
        stop = self.stop(call, frame, "run", self.name, "at")
        stop.previous_state, self._state_at_last_stop = self._state_at_last_stop, self.captured_state
        return stop

    def stop(self, call: Call, frame: Frame, subject: str, name: str, phase: str) -> Stop:
        error = call.error if phase == "error" else None
        return Stop(
            frame,
            self.id,
            subject,
            safe_text(name),
            phase,
            scope=lambda: self.scope(call, frame, name, phase),
            passive=subject in ("run", "event") or (subject == "state" and phase == "after"),
            error_types=tuple(cls.__name__ for cls in type(error).__mro__) if error and call.raised_it(error) else (),
            state=self.current_state,
        )

    def scope(self, call: Call, frame: Frame, name: str, phase: str) -> dict[str, Json]:
        """What a condition sees."""
        scope: dict[str, Json] = {
            "name": name,
            "run": {"name": self.name, "thread_id": self.thread_id},
            "state": None if self.current_state is ABSENT else self.current_state,
            "args": call.captured_args if frame is call.frame else {},
            "result": call.captured_result if phase == "after" and frame is call.frame else None,
            "error": None,
        }
        if phase == "error" and call.error is not None:
            failure = capture_failure(call.error, with_traceback=False)
            scope["error"] = {"type": failure.type, "message": failure.message}
        # One reply's grace, because `usage()` may follow the call that it describes.
        return scope | self._totals.scope(grace=call.kind == "model" and phase == "after")


_describe_new_types = fails_open(describe_types)


def _is_function(state: Any) -> bool:
    return callable(state) and (hasattr(state, "__name__") or hasattr(state, "func"))
