"""Records what happens at a point inside a call, and holds there."""

from typing import Any

from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture_named
from agent_hook.control import catalog
from agent_hook.control.stops import Phase
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine import recording, states
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import follow
from agent_hook.engine.scopes import moment_in, stop_in
from agent_hook.engine.stop_points import arrive, obey, site_at
from agent_hook.protocol.events import Emit, Enter, Refusal, Spent, Usage
from agent_hook.protocol.nesting import past_functions
from agent_hook.protocol.values import is_whole
from agent_hook.shield import fails_open, shielded


class Moment:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._run = call.run_record
        self._journal = call.session.journal

    def enter(self, state: str, event: str | None) -> None:
        call = self._call
        if self._run.entered is not None:
            self._hold("state", self._run.entered, "after", call.id)
        if seq := self._record_entry(state, event):
            self._hold("state", state, "at", seq)
        if (answers := call.session.answers) is not None:
            name, caused_by = safe_text(state), None if event is None else safe_text(event)
            if verdict := follow(answers.entered(call, moment_in(call, seq or 0), name, caused_by)):
                obey(call, verdict)

    @shielded
    def _record_entry(self, state: str, event: str | None) -> int:
        self._run.entered = state = safe_text(state)
        catalog.note("state", state)
        for run in self._run.with_enclosing_runs():
            run.totals.count("step", state)
        states.snapshot(self._run, self._call)
        caused_by = None if event is None else safe_text(event)
        branch = moment_in(self._call).side_branch
        return self._journal.write(
            Enter(call=self._call.id, state=state, event=caused_by, where=calling_line(), branch=branch)
        )

    def breakpoint(self) -> None:
        if self._call.session.gate.is_attached:
            self._hold("breakpoint", self._call.name, "at", self._call.id, insist="agent_hook.breakpoint()")

    def _hold(self, subject: str, name: str, phase: Phase, seq: int, insist: str | None = None) -> None:
        if arrival := self._arrive(subject, name, phase, seq, insist):
            obey(self._call, arrival.wait() if isinstance(arrival, Waiting) else arrival)

    @shielded
    def _arrive(self, subject: str, name: str, phase: Phase, seq: int, insist: str | None) -> Waiting | Verdict | None:
        call, frame = self._call, moment_in(self._call, seq)
        if phase == "after" or insist:
            states.snapshot(self._run, call)
        return arrive(
            call,
            frame,
            lambda: stop_in(call, frame, subject, name, phase),
            "blocking",
            lambda stop: site_at(call, stop, calling_line()),
            insist,
        )

    @fails_open
    def refuse(self, event: str, cause: str, message: str, data: Any = None, *, by_hand: bool = False) -> None:
        refusal = Refusal(event=safe_text(event), cause=safe_text(cause), message=safe_text(message))
        refusal.call, refusal.data, refusal.by_hand = self._call.id, capture_named(refusal.event, data), by_hand
        if not is_whole(refusal.data):  # The message may quote what was redacted.
            refusal.message = ""
        self._journal.write(refusal)

    @fails_open
    def emit(self, name: str, data: Any) -> None:
        self._journal.write(Emit(call=self._call.id, name=safe_text(name), data=capture_named(name, data)))

    @fails_open
    def snapshot(self, label: str) -> None:
        states.snapshot(self._run, self._call, safe_text(label))

    @shielded
    def usage(self, input_tokens: int | None, output_tokens: int | None, model: str | None) -> None:
        call = past_functions(self._call)
        in_model = call is not None and call.kind == "model"
        earlier = (call.usage if call and in_model else None) or Usage()
        total = Usage(
            input_tokens=_add(earlier.input_tokens, input_tokens),
            output_tokens=_add(earlier.output_tokens, output_tokens),
            model=earlier.model if model is None else safe_text(model),
        )
        if call is not None and in_model:
            call.usage = total
        else:
            recording.spend(self._run, total, of_reply=False)
            self._journal.write(Spent(call=self._call.id, usage=total))


def _add(earlier: int | None, more: int | None) -> int | None:
    return earlier if more is None else (earlier or 0) + int(more)
