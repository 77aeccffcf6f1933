"""In a replay, sends a machine at rest what the user sent it in the recording."""

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent_hook.adapters.machines.injection import Injection
from agent_hook.errors import Refused
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.adapters.machines.watched import Watched
    from agent_hook.engine.answer import Answers
    from agent_hook.replay.idle_machine_events import IdleMachineEvents


class Repeater:
    def __init__(self, watched: "Watched") -> None:
        self._watched = watched
        self._started: Injection | None = None

    def start_if_due(self) -> None:
        if self._started is None or self._started.is_over:
            self._started = self._next(is_overdue=False)
            if self._started is not None:
                self._started.start()

    def overdue(self) -> Iterator[Injection]:
        """The program may be faster than when it was recorded. Its next trigger still comes after these."""
        while injection := self._next(is_overdue=True):
            yield injection
            if not injection.is_over:
                return

    @shielded
    def _next(self, *, is_overdue: bool) -> Injection | None:
        watched = self._watched
        rests = _recorded_rests(watched.session.answers)
        with watched.lock.mutex:
            if rests is None or not watched.lock.is_free or watched.is_finished():
                return None
            recorded = rests.next_rest(watched.run)
            rest = watched.settle() if recorded else None
            if recorded is None or rest is None:
                return None
            sent = rests.advance(recorded, watched.run, math.inf if is_overdue else time.monotonic() - rest.began)
            if sent is None:
                return None
            injection = Injection(watched, rest, sent.event, sent.data, "replay", sent.take)
            try:
                injection.check()
            except Refused:  # Its transition is then left over, which is a divergence.
                sent.take()
                return None
            return injection


def _recorded_rests(answers: "Answers | None") -> "IdleMachineEvents | None":
    if answers is None:
        return None
    from agent_hook.replay.replayer import Replayer

    return answers.rests if isinstance(answers, Replayer) and not answers.is_live else None
