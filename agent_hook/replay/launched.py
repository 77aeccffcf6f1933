"""A replay in a process that `agdbg run --replay` started."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from agent_hook import exit_code
from agent_hook.calls import Call
from agent_hook.control.stops import Frame
from agent_hook.control.waiting import Verdict
from agent_hook.home import write_private
from agent_hook.idle_site import IdleSite
from agent_hook.protocol.events import Divergence
from agent_hook.replay.divergences import report
from agent_hook.replay.flow import Flow
from agent_hook.replay.matching import diverges
from agent_hook.replay.replayer import Replayer
from agent_hook.replay.settings import Outcome, Settings, write_outcome
from agent_hook.shield import say

if TYPE_CHECKING:
    from agent_hook.session import Session

_ANCESTORS = "AGDBG_REPLAY_ANCESTORS"


class LaunchedReplay(Replayer):
    def __init__(self, session: "Session", launch: Path, settings: Settings) -> None:
        super().__init__(settings, self._end_process if settings.verify else None)
        self._session = session
        self._launch = launch
        self._has_failed = False
        self._has_begun = False
        self._is_unrecorded = False
        """Whether the recording is that of a process above this one."""
        inherited, own = os.environ.get(_ANCESTORS, "").split(), str(os.getpid())
        self._ancestors = {*inherited, str(os.getppid())} - {own}
        os.environ[_ANCESTORS] = " ".join([*inherited, own])

    def claim_recording(self) -> None:
        """A recording is of one process. A wrapper or a supervisor begins no run, and so leaves it to its children."""
        if not self._has_begun:
            self._is_unrecorded = any((self._launch / f"replaying-{pid}").exists() for pid in self._ancestors)
            self._has_begun = True
            write_private(self._launch / f"replaying-{os.getpid()}", b"")

    @property
    def _has_no_answers(self) -> bool:
        # Beside a live model, any recorded call with the same input answers a tool, whoever made it.
        return self._is_unrecorded and not self.settings.live_model

    def at(self, call: Call, phase: str, mode: str) -> Flow[Verdict | None]:
        if not self._has_no_answers:
            return (yield from super().at(call, phase, mode))
        is_skippable = call.kind in ("model", "tool") and not (call.is_entered or call.is_observed)
        if phase == "before" and call.pending and is_skippable:
            return (yield from self.lacks(call, _in_a_child(f"{call.kind} {call.name}"), mode))
        return None

    def entered(self, call: Call, frame: Frame, state: str, event: str | None) -> Flow[Verdict | None]:
        return None if self._has_no_answers else (yield from super().entered(call, frame, state, event))

    def asked(self, site: IdleSite, mode: str) -> Flow[Verdict | None]:
        if not self._has_no_answers:
            return (yield from super().asked(site, mode))
        wait = f"the wait for {' | '.join(site.question.accepts)}"
        return None if site.is_optional else (yield from self.lacks(site.call, _in_a_child(wait), mode))

    def _end_process(self, divergence: Divergence) -> NoReturn:
        """At once: an exception could be caught, and the program would go on off its recorded way."""
        self._has_failed = True
        outcome = Outcome(self.answered, report(divergence), diverged=True, is_unrecorded=self._is_unrecorded)
        write_outcome(self._launch, outcome)
        self._session.close()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(1)

    def close(self, error: BaseException | None) -> None:
        if self._has_failed or self._is_unrecorded:
            return
        left, recorded = self.unfinished(), self.recording.exit
        crashed = error is not None and recorded is not None and recorded.error != type(error).__name__
        if crashed and not self.is_live:
            left = diverges("outcome", f"the program ended with {type(error).__name__}, but not in the recording")
        elif error is None:
            left = self._other_exit(left)
        write_outcome(self._launch, Outcome(self.answered, report(left) if left else None))
        if left is not None and self.answered:
            self._session.journal.write(left)
            if not self.settings.verify:
                say(report(left).splitlines()[0])

    def _other_exit(self, left: Divergence | None) -> Divergence | None:
        """Calls left over say more than an exit code. That of a whole process says nothing of one of its runs."""
        recorded, code = self.recording.exit, exit_code.asked_for()
        if left or recorded is None or self.is_live or self.settings.live_model or self.settings.run is not None:
            return left
        if recorded.error in ("KeyboardInterrupt", "Aborted"):  # The user ended it, not the program.
            return None
        if recorded.error is not None:
            return diverges("outcome", f"the program ended with no error, but with {recorded.error} in the recording")
        if recorded.code is None and exit_code.from_run:  # Any recording would have seen that one.
            return diverges("outcome", f"the program exited with code {code} inside a run, but not in the recording")
        if recorded.code is not None and code != recorded.code:
            return diverges(
                "outcome", f"the program exited with code {code}, but with {recorded.code} in the recording"
            )
        return None


def _in_a_child(what: str) -> str:
    return (
        f"{what} is in a child process, and this recording holds only its parent's calls. "
        "Start the child inside an @agent_hook.tool and record again, "
        "or replay the child's own recording (`agdbg ps --all`) with a command that runs its work alone"
    )
