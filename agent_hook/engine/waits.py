"""An idle run as the debugger sees it: the events it accepts, and `send`."""

import contextlib
import json
import threading
from collections.abc import Coroutine, Mapping
from typing import Any

from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import json_schema, read_entered
from agent_hook.capture.walk import capture, capture_named
from agent_hook.control.machine import Decision
from agent_hook.control.stops import Mode
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine import states
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.moments import Moment
from agent_hook.engine.questions import Event, Question, cause_of
from agent_hook.engine.scopes import moment_in, stop_in
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold
from agent_hook.shield import shielded


class IdleSite(CallSite):
    is_optional = False
    """True for a framework's interrupt, which goes to the program if nobody answers it."""

    def __init__(self, call: Call, question: Question) -> None:
        states.snapshot(call.run_record, call)
        super().__init__(call, stop_in(call, moment_in(call), "event", call.name, "at"), calling_line())
        self.question = question
        self._is_passing = False

    def announce(self) -> None:
        self.question.waiting = self.open("blocking", follow(self.replayed("blocking")))

    async def announce_async(self) -> None:
        self.question.waiting = self.open("awaiting", await follow_async(self.replayed("awaiting")))

    @shielded
    def open(self, mode: Mode, replayed: Verdict | None = None) -> Waiting:
        self._is_passing = replayed is not None
        waiting = self.call.session.gate.open(
            self.stop, self, Decision(""), kind="idle", mode=mode, quietly=replayed is not None
        )
        if replayed is not None:
            self.answer_from(waiting, replayed)
        return waiting

    def replayed(self, mode: Mode) -> Flow[Verdict | None]:
        """What a replay or a script says, if one is on. `replay` carries the event, and how long to wait with it."""
        answers = self.call.session.answers
        return (yield from answers.asked(self, mode)) if answers is not None else None

    def answer_from(self, waiting: Waiting, verdict: Verdict) -> None:
        """Ends the wait as the replay said, unless the program's own `send` comes first, as it did when recorded."""
        event, patience = verdict.value if verdict.how == "replay" else (None, 0.0)

        def release() -> None:
            with contextlib.suppress(Refused):
                if event is None:
                    waiting.release(verdict.how)
                else:
                    waiting.release(
                        "replay", event, event=safe_text(event.type), data=capture_named(event.type, event.data)
                    )

        if patience:
            timer = threading.Timer(patience, release)
            timer.name, timer.daemon = "agdbg-replay", True
            timer.start()
        else:
            release()

    def describe(self, hold: Hold) -> Mapping[str, str]:
        accepts = self.question.accepts
        refusals = dict(super().describe(hold))
        del refusals["send"]
        hold.prompt, hold.is_passing = capture(self.question.prompt), self._is_passing
        hold.accepts = {
            safe_text(name): None if payload is None else capture(json_schema(payload))
            for name, payload in accepts.items()
        }
        waits = f"the run is idle until it gets an event: send {' | '.join(accepts)}"
        return refusals | dict.fromkeys(("continue", "step", "next", "finish", "raise"), waits)

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        if not isinstance(command, Send):
            return super().carry_out(command, waiting)
        event = self.read_or_record_refusal(command)
        waiting.release("send", event, event=safe_text(event.type), data=capture_named(event.type, event.data))
        return Ack(message=f"sent {event.type} to idle {waiting.hold.id}")

    def read_or_record_refusal(self, command: Send) -> Event:
        try:
            return self.read(command)
        except Refused as refusal:
            data = command.data and command.data.text
            with contextlib.suppress(ValueError, RecursionError):
                data = json.loads(data or "null")
            Moment(self.call).refuse(command.event, cause_of(refusal), str(refusal), data, by_hand=True)
            raise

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
