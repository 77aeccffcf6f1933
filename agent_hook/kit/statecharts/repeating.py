"""In a replay, sends a machine at rest what the user sent it in the recording."""

import math
import time
from typing import Any

from agent_hook.engine.flow import Flow
from agent_hook.errors import Refused
from agent_hook.kit.statecharts.injection import Injection
from agent_hook.kit.statecharts.recorded import RecordedMachine
from agent_hook.shield import shielded


class Repeater:
    def __init__(self, machine: RecordedMachine[Any]) -> None:
        self._machine = machine
        self._started: Injection | None = None

    def start_if_due(self) -> None:
        if self._started is None or self._started.is_over:
            self._started = self._next(is_overdue=False)
            if self._started is not None:
                self._started.start()

    def overdue(self) -> Flow[None]:
        """Sends the events that came before the program's next trigger, which may come sooner than when recorded."""
        while injection := self._next(is_overdue=True):
            yield injection
            if not injection.is_over:
                return

    @shielded
    def _next(self, *, is_overdue: bool) -> Injection | None:
        machine, answers = self._machine, self._machine.session.answers
        if answers is None:
            return None
        from agent_hook.replay.replayer import Replayer  # A program that is only machine does not load the replay.

        if not isinstance(answers, Replayer) or answers.is_live:
            return None
        rests = answers.rests
        with machine.lock.mutex:
            if not machine.lock.is_free or machine.is_finished():
                return None
            recorded = rests.next_rest(machine.run)
            rest = machine.settle() if recorded else None
            if recorded is None or rest is None:
                return None
            sent = rests.advance(recorded, machine.run, math.inf if is_overdue else time.monotonic() - rest.began)
            if sent is None:
                return None
            injection = Injection(machine, rest, sent.event, sent.data, "replay", sent.take)
            try:
                injection.check()
            except Refused:  # The recorded transition is then left over, which is a divergence.
                sent.take()
                return None
            return injection
