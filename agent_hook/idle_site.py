"""An idle run as the debugger sees it: the events it accepts, and `send`."""

from collections.abc import Coroutine, Mapping
from typing import Any

from agent_hook.calls import Call
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import json_schema, read_entered
from agent_hook.capture.walk import capture
from agent_hook.control.machine import Decision
from agent_hook.control.stops import Frame
from agent_hook.control.waiting import Waiting
from agent_hook.interventions import CallSite
from agent_hook.locations import calling_line
from agent_hook.position import current_branch
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold
from agent_hook.questions import Event, Question


class IdleSite(CallSite):
    def __init__(self, call: Call, question: Question) -> None:
        now = call.session.journal.seq
        frame = Frame(call.frame, current_branch(now), started=call.id, ended=now)
        call.run_record.snapshot(call)
        super().__init__(call, call.run_record.stop(call, frame, "event", call.name, "at"), calling_line())
        self.question = question

    def open(self, mode: str) -> Waiting:
        return self.call.session.gate.open(self.stop, self, Decision(""), kind="idle", mode=mode)

    def describe(self, hold: Hold) -> Mapping[str, str]:
        accepts = self.question.accepts
        refusals = dict(super().describe(hold))
        del refusals["send"]
        hold.prompt = capture(self.question.prompt)
        hold.accepts = {
            safe_text(name): None if payload is None else capture(json_schema(payload))
            for name, payload in accepts.items()
        }
        waits = f"the run is idle until it gets an event: send {' | '.join(accepts)}"
        return refusals | dict.fromkeys(("continue", "step", "next", "finish", "raise"), waits)

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        if not isinstance(command, Send):
            return super().carry_out(command, waiting)
        event = self.read(command)
        waiting.release("send", event, event=safe_text(event.type), data=capture(event.data))
        return Ack(message=f"sent {event.type} to idle {waiting.hold.id}")

    def read(self, command: Send) -> Event:
        name = self.question.resolve(command.event)
        if command.data is None:
            return self.question.read(name, None)
        takes_payload = self.question.accepts[name] is not None
        event: Event = read_entered(
            command.data.text if takes_payload or command.data.text in ("{}", "null") else '""',
            lambda data: self.question.read(name, data),
        )
        return event
