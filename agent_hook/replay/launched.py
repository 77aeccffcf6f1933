"""A replay in a process that `agdbg run --replay` started."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from agent_hook.control.stops import Frame, Mode, Phase
from agent_hook.control.waiting import Verdict
from agent_hook.engine.calls import Call, Host, Wait
from agent_hook.engine.flow import Flow
from agent_hook.protocol.events import Divergence
from agent_hook.replay.divergences import report
from agent_hook.replay.family import Claims, Pool, children_of, siblings_of
from agent_hook.replay.matching import diverges
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.replayer import Replayer
from agent_hook.replay.seal import UNWATCHED_LIBRARIES, note_unseen_connections
from agent_hook.replay.verdict import LaunchNotes, take_notes
from agent_hook.shield import say
from agent_hook.storage.home import write_private
from agent_hook.storage.process_lineage import birth_of, lineage
from agent_hook.storage.replay_settings import Outcome, Settings, write_outcome
from agent_hook.unguarded import off_the_loop


class LaunchedReplay(Replayer):
    def __init__(self, session: Host, launch: Path, settings: Settings) -> None:
        super().__init__(settings, LaunchNotes(launch), self._end_process if settings.verify else None)
        self._session = session
        self._launch = launch
        self._has_failed = False
        self._has_begun = False
        self._is_worker = False
        self._has_no_answers = False
        """A child of the recorded process, whose own recording is not there."""

    @off_the_loop()
    def claim_recording(self) -> None:
        """A wrapper or a supervisor begins no run, and so leaves the recording to its children."""
        if self._has_begun:
            return
        self._has_begun = True
        write_private(self._launch / f"replaying-{lineage()[-1]}", b"")
        recorded, depth = self.recording.lineage, len(lineage())
        self._is_worker = any((self._launch / f"replaying-{name}").exists() for name in lineage()[:-1])
        if self._is_worker or depth > len(recorded):
            self._join_children()
        elif depth == len(recorded) > 1 and self.settings.live_from is None and self.settings.run is None:
            siblings = siblings_of(self.recording)  # Their parent made no call, and so left no recording.
            if siblings:
                self._share(Pool([self.recording, *siblings]))

    def has_one_implicit_run(self) -> bool:
        self.claim_recording()
        return self._is_worker or super().has_one_implicit_run()  # A pool's loose calls are joined in one run.

    def _join_children(self) -> None:
        children, runs = children_of(self.recording), self.recording.top.children
        came_first = any(not runs or birth_of(each.lineage[-1]) < runs[0].time for each in children)
        if children and (self._is_worker or came_first):
            self._share(Pool(children), *(runs if self.settings.live_model else ()))
        # Beside a live model, any recorded call with the same input answers a tool, whoever made it.
        self._has_no_answers = self._is_worker and not children and not self.settings.live_model
        if self._is_worker and self.settings.live_from is not None:
            self.settings.live_from = sys.maxsize  # That is a moment of the parent's, which says when it has come.

    def _share(self, pool: Pool, *other_runs: Recorded) -> None:
        self._is_worker = True
        self.recording.top.children = [*pool.runs, *other_runs]
        self._counterparts.lock = Claims(self._launch / f"claims-{lineage()[0]}", pool)

    @off_the_loop()
    def go_live(self) -> None:
        super().go_live()
        write_private(self._launch / f"live-{lineage()[-1]}", b"")

    @property
    def _has_live_parent(self) -> bool:
        with off_the_loop():
            return self._is_worker and any((self._launch / f"live-{name}").exists() for name in lineage()[:-1])

    def _mark_of_live_tool(self, call: Call) -> Path | None:
        """While it exists, the processes below this one may connect, since they may be working for that tool."""
        is_live = call.kind == "tool" and self.settings.is_live(call.name)
        return self._launch / f"live-{lineage()[-1]}-in-{call.id}" if is_live else None

    def ended(self, call: Call) -> None:
        super().ended(call)
        if mark := self._mark_of_live_tool(call):
            with off_the_loop():
                mark.unlink(missing_ok=True)

    def at(self, call: Call, phase: Phase, mode: Mode) -> Flow[Verdict | None]:
        if phase == "before" and (mark := self._mark_of_live_tool(call)):
            with off_the_loop():
                mark.touch(0o600)
        if self._has_live_parent and not call.is_replayed:
            return None
        if not self._has_no_answers:
            return (yield from super().at(call, phase, mode))
        is_skippable = call.kind in ("model", "tool") and not (call.is_entered or call.is_observed)
        if phase == "before" and call.pending and is_skippable:
            return (yield from self.lacks(call, _in_a_child(f"{call.kind} {call.name}"), mode))
        return None

    def entered(self, call: Call, frame: Frame, state: str, event: str | None) -> Flow[Verdict | None]:
        if self._has_no_answers or self._has_live_parent:
            return None
        return (yield from super().entered(call, frame, state, event))

    def lacks(self, call: Call, problem: str, mode: Mode) -> Flow[Verdict | None]:
        self.is_live |= self._has_live_parent
        return super().lacks(call, problem, mode)

    def asked(self, site: Wait, mode: Mode) -> Flow[Verdict | None]:
        if self._has_live_parent:
            return None
        if not self._has_no_answers:
            return (yield from super().asked(site, mode))
        wait = f"the wait for {' | '.join(site.question.accepts)}"
        return None if site.is_optional else (yield from self.lacks(site.call, _in_a_child(wait), mode))

    @off_the_loop()
    def _end_process(self, divergence: Divergence) -> NoReturn:
        """At once: an exception could be caught, and the program would go on off its recorded way."""
        self._has_failed = True
        outcome = Outcome(self.answered, report(divergence), diverged=True, is_worker=self._is_worker)
        write_outcome(self._launch, outcome)
        self._session.close()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        os._exit(1)

    def close(self, error: BaseException | None, code: int | None) -> None:
        if self._session.was_stopped:
            write_outcome(self._launch, Outcome(was_stopped=True, is_worker=self._is_worker))
        if self._has_failed or self._is_worker or self._session.was_stopped:
            return
        left, recorded = self.unfinished(), self.recording.exit
        crashed = error is not None and recorded is not None and recorded.error != type(error).__name__
        if crashed and not self.is_live:
            left = diverges("outcome", f"the program ended with {type(error).__name__}, but not in the recording")
        elif error is None:
            left = self._other_exit(left, code)
        write_outcome(self._launch, Outcome(self.answered, report(left) if left else None))
        note_unseen_connections()
        for library in filter(sys.modules.__contains__, UNWATCHED_LIBRARIES if self._has_begun else ()):
            self.notes.add_once("ran", f"perhaps connections by {library}, which a replay cannot see")
        if left is not None and self.answered:
            self._session.journal.write(left)
            if not self.settings.verify:
                say(report(left).splitlines()[0])
        elif self.answered and not (self.settings.verify or self.is_live):
            for line in ("the replay ended", *take_notes(self._launch).lines(self.settings)):
                say(line)

    def _other_exit(self, left: Divergence | None, code: int | None) -> Divergence | None:
        """Calls left over say more than an exit code. That of a whole process says nothing of one of its runs."""
        recorded = self.recording.exit
        if left or recorded is None or self.is_live or self.settings.live_model or self.settings.run is not None:
            return left
        if recorded.error in ("KeyboardInterrupt", "Aborted"):  # The user ended it, not the program.
            return None
        if recorded.error is not None:
            return diverges("outcome", f"the program ended with no error, but with {recorded.error} in the recording")
        # Format 1 has code 0, or none, for a program that ended with a bare `raise SystemExit(3)`.
        is_unsure = self.recording.version == 1 and not recorded.code and code
        if recorded.code is None or code is None or is_unsure:
            self.notes.add_once("not compared", "the exit code, which the recording does not hold")
            return None
        self.notes.add_once("compared", "the exit code")
        message = f"the program exited with code {code}, but with {recorded.code} in the recording"
        return None if code == recorded.code else diverges("outcome", message)


def _in_a_child(what: str) -> str:
    return (
        f"{what} is in a child process, and no recording of a child lies beside this one. "
        "Keep their files in one folder, as `agdbg export -o` does, or record again"
    )
