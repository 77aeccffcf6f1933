"""A machine at rest: an idle run that keeps nobody waiting."""

import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.stops import Frame
from agent_hook.control.waiting import How, Verdict, Waiting
from agent_hook.engine import states
from agent_hook.engine.calls import ActiveRun
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.scopes import stop_in
from agent_hook.errors import Refused
from agent_hook.kit.statecharts.payloads import payload_schema
from agent_hook.kit.statecharts.view import MachineView
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold


class Rest(CallSite):
    def __init__(self, view: MachineView[Any], run: ActiveRun, send: Callable[["Rest", Send], Ack]) -> None:
        states.snapshot(run, run)
        frame = Frame(run.frame, run.frame.branch, started=run.id, ended=run.session.journal.seq)
        super().__init__(run, stop_in(run, frame, "machine", ", ".join(view.active), "at"))
        self._view = view
        self._send = send
        self._accepts = {
            safe_text(event): capture(payload_schema(view.choices(view.active, event)))
            for event in view.chart.accepted(view.active)
        }
        self.began = time.monotonic()
        self.is_over = False
        self._waiting = run.session.gate.open(
            self.stop, self, Decision(""), kind="idle", mode="elsewhere", parked=self._note_end, quietly=True
        )

    def _note_end(self, verdict: Verdict) -> None:
        self.is_over = True

    def end(self, how: How, event: str | None, data: Any) -> None:
        with self.call.session.gate.lock:
            if not self.is_over:
                self._waiting.release(how, event=event and safe_text(event), data=capture(data))

    def describe(self, hold: Hold) -> Mapping[str, str]:
        hold.where, hold.accepts = self._where, self._accepts
        hold.prompt = safe_text(f"{self.call.name} is at rest in {self.stop.name}")
        rests = f"the machine is at rest until it gets an event: send {' | '.join(self._accepts)}"
        return dict.fromkeys(set(WORDS) - {"send", "set state"}, rests)

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        with self._view.kept_alive() as is_alive:
            if not is_alive:
                raise Refused("the program has dropped this machine")
            return self._send(self, command) if isinstance(command, Send) else super().carry_out(command, waiting)
