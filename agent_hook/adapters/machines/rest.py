"""A machine at rest: an idle run that keeps nobody waiting."""

import time
from collections.abc import Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.machines.injection import Injection
from agent_hook.adapters.machines.payloads import payload_schema
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.stops import Frame
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold

if TYPE_CHECKING:
    from agent_hook.adapters.machines.watched import Watched


class Rest(CallSite):
    def __init__(self, watched: "Watched", run: ActiveRun) -> None:
        run.snapshot(run)
        frame = Frame(run.frame, run.frame.branch, started=run.id, ended=run.session.journal.seq)
        super().__init__(run, run.stop(run, frame, "machine", ", ".join(watched.active), "at"))
        self._watched = watched
        self._accepts = {
            safe_text(event): capture(payload_schema(watched.choices(watched.active, event)))
            for event in watched.chart.accepted(watched.active)
        }
        self.began = time.monotonic()
        self.is_over = False
        gate = run.session.gate
        self._waiting = gate.open(
            self.stop, self, Decision(""), kind="idle", mode="elsewhere", parked=self._note_end, quietly=True
        )

    def _note_end(self, verdict: Verdict) -> None:
        self.is_over = True

    def end(self, how: str = "withdrawn", event: str | None = None, data: Any = None) -> None:
        with self.call.session.gate.lock:
            if not self.is_over:
                self._waiting.release(how, event=event and safe_text(event), data=capture(data))

    def describe(self, hold: Hold) -> Mapping[str, str]:
        hold.where, hold.accepts = self._where, self._accepts
        hold.prompt = safe_text(f"{self.call.name} is at rest in {self.stop.name}")
        rests = f"the machine is at rest until it gets an event: send {' | '.join(self._accepts)}"
        return dict.fromkeys(set(WORDS) - {"send", "set state"}, rests)

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        with self._watched.kept_alive() as is_alive:
            if not is_alive:
                raise Refused("the program has dropped this machine")
            if isinstance(command, Send):
                return Injection.by_hand(self._watched, self, command).send()
            return super().carry_out(command, waiting)
