"""A replay in a process that `agdbg run --replay` started."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from agent_hook.protocol.events import Divergence
from agent_hook.replay.divergences import report
from agent_hook.replay.matching import diverges
from agent_hook.replay.replayer import Replayer
from agent_hook.replay.settings import Outcome, Settings, write_outcome
from agent_hook.shield import say

if TYPE_CHECKING:
    from agent_hook.session import Session


class LaunchedReplay(Replayer):
    def __init__(self, session: "Session", launch: Path, settings: Settings) -> None:
        super().__init__(settings, self._end_process if settings.verify else None)
        self._session = session
        self._launch = launch
        self._has_failed = False

    def _end_process(self, divergence: Divergence) -> NoReturn:
        """At once: an exception could be caught, and the program would go on off its recorded way."""
        self._has_failed = True
        write_outcome(self._launch, Outcome(self.answered, report(divergence), diverged=True))
        self._session.close()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(1)

    def close(self, error: BaseException | None) -> None:
        if self._has_failed:
            return
        left, recorded = self.unfinished(), self.recording.exit
        crashed = error is not None and recorded is not None and recorded.error != type(error).__name__
        if crashed and not self.is_live:
            left = diverges("outcome", f"the program ended with {type(error).__name__}, but not in the recording")
        write_outcome(self._launch, Outcome(self.answered, report(left) if left else None))
        if left is not None and self.answered:
            self._session.journal.write(left)
            if not self.settings.verify:
                say(report(left).splitlines()[0])
