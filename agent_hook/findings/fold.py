"""Feeds events to the detectors of their run."""

from collections.abc import Callable
from typing import Any

from agent_hook.findings.billing import CacheMisses, TruncatedPrompts
from agent_hook.findings.conversations import Conversations
from agent_hook.findings.crashes import EXIT_CODE_IS_EXPLAINED, FailedRuns
from agent_hook.findings.duplicates import DuplicatesInRequests, DuplicatesInState
from agent_hook.findings.failures import DroppedKeys, Limits, MissingFields, SlowCalls
from agent_hook.findings.held import HeldConversations
from agent_hook.findings.lanes import Lane
from agent_hook.findings.machines import MachineFaults
from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView
from agent_hook.findings.pairing import UnpairedCalls
from agent_hook.findings.prompts import Prompts
from agent_hook.findings.records import FailedRecords
from agent_hook.findings.repeats import RepeatedCalls, RepeatedStates
from agent_hook.findings.replies import InvalidReplies, ParseErrors, Stalls
from agent_hook.findings.text_calls import CallsInText
from agent_hook.findings.tools import ToolErrors, ToolRequests
from agent_hook.protocol import events
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import ABSENT, Json

DETECTORS: tuple[type[Detector], ...] = (
    Conversations, RepeatedCalls, RepeatedStates, ToolErrors, ToolRequests, InvalidReplies, ParseErrors, CallsInText,
    Stalls, Prompts, UnpairedCalls, DuplicatesInState, DuplicatesInRequests, CacheMisses, TruncatedPrompts,
    MissingFields, DroppedKeys, SlowCalls, Limits, MachineFaults, FailedRecords,
)  # fmt: skip
_IN_EACH_LANE = (RepeatedCalls, RepeatedStates, Stalls)


class _Run:
    def __init__(self, view: RunView) -> None:
        self.view = view
        self.open_calls: dict[int, CallView] = {}
        self.failures = FailedRuns(view)
        self.own_state = view.state
        self.detectors = [*(cls(view) for cls in DETECTORS), self.failures]
        self.lane = Lane(self.detectors, self._detectors_of_new_lane)

    def _detectors_of_new_lane(self) -> list[Detector]:
        return [type(each)(self.view) if isinstance(each, _IN_EACH_LANE) else each for each in self.detectors]

    def look_from(self, subgraph: CallView | None) -> None:
        """Shows the detectors the state of that subgraph. Until it has one, that is the state around it."""
        self.view.subgraph = subgraph
        while subgraph is not None and subgraph.own_state is None:
            subgraph = subgraph.subgraph
        self.view.state = (subgraph and subgraph.own_state) or self.own_state


class _Lazy:
    """A value, resolved only if a detector asks for it."""

    def __init__(self, resolve: Callable[[Json], Json], recorded: Json) -> None:
        self._resolve: Callable[[Json], Json] | None = resolve
        self._value = recorded

    def __call__(self) -> Json:
        if self._resolve is not None:
            self._value, self._resolve = self._resolve(self._value), None
        return self._value


class Fold:
    def __init__(self, resolve: Callable[[Json], Json], on_finding: Callable[[Finding, bool], None]) -> None:
        self._resolve = resolve
        self._on_finding = on_finding
        self._open: dict[int | None, tuple[CallView, _Run, Lane]] = {}
        self._blocked: dict[int, list[CallView]] = {}
        self._tool_schemas: dict[str, tuple[Json, Json]] = {}
        self._findings_at = Recent()
        self._memories: dict[str, Any] = {}
        self._ended_steps = Recent(64)
        self._last_run: tuple[CallView, _Run] | None = None
        self._held = HeldConversations()

    def feed(self, event: events.Event) -> None:
        around = event.call
        if isinstance(event, (events.Start, events.GroupEnd)) and event.group in self._open:
            around = event.group
        call, run, lane = self._open.get(around, (None, None, None))
        if isinstance(event, events.Tool):
            schema = self._resolve(event.schema) or {}
            checked = {name: part for name, part in schema.get("properties", {}).items() if name in event.checked}
            arguments = {"properties": checked, "$defs": schema.get("$defs", {})}
            self._tool_schemas[event.name] = arguments, self._resolve(event.result_schema)
        elif isinstance(event, events.Start):
            self._start(event, call, run, lane)
        elif call is not None and run is not None and lane is not None:
            self._inside(event, call, run, lane)
        elif isinstance(event, events.Snapshot) and (step := self._ended_steps.get(event.call)):
            self._change_state(event, *step)
        elif isinstance(event, events.Exit) and self._last_run:
            self._last_run[1].failures.exited(self._last_run[0], event)
        elif isinstance(event, events.Log) and (latest := self._latest_run()):
            latest.view.now = event.seq
            latest.failures.logged(event)
        elif isinstance(event, events.Tested):
            self._memories[EXIT_CODE_IS_EXPLAINED] = True

    def _latest_run(self) -> _Run | None:
        still_open = (run for call, run, _ in reversed(self._open.values()) if call.parent is None)
        return next(still_open, self._last_run[1] if self._last_run else None)

    def note_death(self) -> None:
        """The process has gone without a word."""
        for call, run, _ in self._open.values():
            if call.parent is None:
                run.failures.died([each for each, _, _ in self._open.values() if call in outwards(each)])

    def tick(self, now: float, seq: int) -> None:
        for run in {run for _, run, _ in self._open.values()}:
            run.view.now = seq
            for detector in run.detectors:
                detector.tick(now)

    def _start(self, event: events.Start, parent: CallView | None, run: _Run | None, lane: Lane | None) -> None:
        if event.by_hand and parent is not None:  # Samples repeat a request on purpose.
            return
        if event.kind == "run":
            view = RunView(event.seq, self._on_finding, tool_schemas=self._tool_schemas, findings_at=self._findings_at)
            view.memories = self._memories
            run = _Run(view)
            lane = run.lane
        if run is None or lane is None:
            return
        kind = "function" if event.is_embedding else event.kind
        args = None if kind == "function" else self._resolve(event.args)
        call = CallView(event.seq, kind, event.name, event.time, parent, args, last_sign_of_life=event.time)
        if parent is not None and kind != "run":
            is_in_subgraph = event.group == parent.seq
            call.subgraph = parent if is_in_subgraph else parent.subgraph
            lane = lane.of_subgraph(parent) if is_in_subgraph else lane.of_call(call, parent, event)
        self._open[event.seq], run.view.now = (call, run, lane), event.seq
        call.lane = lane.detectors
        run.look_from(call.subgraph)
        run.open_calls[event.seq], call.state_before, call.is_implicit = call, run.view.state, event.is_implicit
        if call.kind == "model":
            self._held.make_whole(call, run.view)
        for started in lane.on_start:
            started(call)

    def _change_state(self, event: events.Snapshot, writer: CallView, run: _Run) -> None:
        state, run.view.now = _Lazy(self._resolve, event.state), event.seq
        subgraph, _, lane = self._open.get(event.group, (None, None, None))
        if subgraph is not None and lane is not None:
            lane.of_subgraph(subgraph)
            if subgraph.kind == "subgraph" and subgraph.own_state is None:
                subgraph.args = state()  # Its input, by which a later attempt is known.
            subgraph.own_state, writer = state, subgraph if writer is subgraph.parent else writer
        elif event.group is None:
            run.own_state = state
        else:
            return
        run.look_from(subgraph)
        for changed_state in run.lane.on_change:
            changed_state(writer)

    def _inside(self, event: events.Event, call: CallView, run: _Run, lane: Lane) -> None:
        run.view.now = event.seq
        run.look_from(call if call.kind == "subgraph" else call.subgraph)
        match event:
            case events.End():
                self._end(event, call, run, lane)
                return
            case events.Group():
                group = CallView(event.seq, "subgraph", event.name, event.time, call, subgraph=call.subgraph)
                self._open[event.seq], run.open_calls[event.seq] = (group, run, lane), group
                lane.of_subgraph(group)
            case events.GroupEnd() if call.kind == "subgraph":
                status = "error" if event.error else "ok"
                self._end(events.End(time=event.time, status=status, error=event.error), call, run, lane)
            case events.Chunk():
                call.last_sign_of_life = event.time
            case events.Snapshot():
                self._change_state(event, call, run)
                return
            case events.Intervention() if event.args is not None:
                call.args = self._resolve(event.args)
                vars(call).pop("request", None)
                if call.kind == "model":
                    self._held.make_whole(call)
            case events.Held() | events.Released():
                self._count_wait(run, event)
        for detector in run.lane.all_detectors() if isinstance(event, events.Released) else lane.detectors:
            if isinstance(event, events.Enter):
                detector.entered(event.seq, " + ".join(event.active or [event.state]), event.event)
            elif isinstance(event, events.Graph):
                detector.declared(event)
            elif isinstance(event, events.Refusal):
                detector.refused(event)
            elif isinstance(event, events.Emit):
                detector.emitted(event.name, self._resolve(event.data))
            elif isinstance(event, events.Log):
                detector.logged(event)
            elif isinstance(event, events.Released) and event.event is not None:
                detector.answered()
                detector.heard(event.event)
            else:
                break

    def _end(self, event: events.End, call: CallView, run: _Run, lane: Lane) -> None:
        del self._open[call.seq], run.open_calls[call.seq]
        call.status, call.error, call.usage, call.ended = event.status, event.error, event.usage, event.time
        # An SDK may raise for a reply that did arrive, such as one that was cut off.
        has_result = call.kind in ("model", "tool") and (event.status == "ok" or event.result is not None)
        call.result = self._resolve(event.result) if has_result else ABSENT
        vars(call).pop("reply", None)  # A call beside it may have looked before there was one.
        if call.parent is None:
            self._last_run = call, run
        elif call.kind == "step":
            call.returned = _Lazy(self._resolve, event.result)
            self._ended_steps.put(call.seq, (call, run))
        if call.parent is not None and event.error is not None:
            call.parent.last_failed_inside = call
        if call.kind == "model":
            self._held.remember(call)
        for ended in lane.on_end:
            ended(call)

    def _count_wait(self, run: _Run, event: events.Held | events.Released) -> None:
        if isinstance(event, events.Held):
            # A hold can block the calls beside it as well: those on its thread, or on a loop that it blocks.
            self._blocked[event.hold.id] = list(run.open_calls.values())
            for each in self._blocked[event.hold.id]:
                each.held_since = each.held_since if each.holds else event.time
                each.holds += 1
        else:
            for each in self._blocked.pop(event.hold, ()):
                each.holds -= 1
                each.last_sign_of_life += 0 if each.holds else event.time - each.held_since
