"""Everything that exists once in a process whose hook is on.

The program's first line waits for what this module imports. What carries out a call comes with the first call.
"""

import atexit
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agent_hook import shield
from agent_hook.capture.redact import redact_command_line
from agent_hook.capture.scalars import long_texts, safe_text
from agent_hook.control import loaded_sources
from agent_hook.control.gate import Gate, Lines
from agent_hook.control.plan import SharedPlan
from agent_hook.control.waiting import Reply
from agent_hook.engine.calls import ActiveRun, Call, Host
from agent_hook.process import adapter_loading, ctrl_c, endings, exit_code, exit_report, fail_closed, fallbacks
from agent_hook.process.server import Server
from agent_hook.protocol.commands import Command
from agent_hook.protocol.events import FORMAT_VERSION, Exit, Fault, Header, Renamed
from agent_hook.shield import fails_open, say_once
from agent_hook.storage.discovery import Announcement, DiscoveryFile, announce
from agent_hook.storage.home import home, private_folder
from agent_hook.storage.journal import Journal
from agent_hook.storage.process_lineage import birth_of, lineage
from agent_hook.storage.replay_settings import read_settings
from agent_hook.storage.retention import Pruner
from agent_hook.unguarded import off_the_loop

if TYPE_CHECKING:
    from agent_hook.findings.observed import Finding
    from agent_hook.process.findings_watch import FindingsWatch
    from agent_hook.replay.launched import LaunchedReplay

_EXIT_SECONDS = 1.0


class Session(Host):
    def __init__(self, name: str, launch: str | None, *, listens: bool = True) -> None:
        """Raises `OSError` when it cannot listen, since then nothing could ever release a hold.

        One that does not listen, for a test's answers, opens no socket and keeps no recording.
        """
        if listens:
            private_folder("live")  # Fail here, before a recording or a socket is opened for nothing.
        replay = read_settings(Path(launch)) if launch else None
        self._listens = listens
        self._pid = os.getpid()
        self._findings: FindingsWatch | None = None
        self._launch = launch
        self._started = time.time()
        header = Header(
            format="agdbg",
            version=FORMAT_VERSION,
            pid=self._pid,
            name=safe_text(name),
            time=self._started,
            argv=redact_command_line(sys.orig_argv),
            cwd=safe_text(os.getcwd()),
            replay_of=safe_text(replay.file) if replay else None,
            live_from=replay.live_from if replay else None,
            named_tools=os.environ.get("AGDBG_TOOLS", "").splitlines(),
            lineage=lineage() if listens else [],
        )
        self.named_tools = header.named_tools
        self._pruner = Pruner() if listens else None
        journal = Journal(header, self._pruner, is_kept=listens)
        with contextlib.ExitStack() as undo:
            undo.callback(journal.discard)
            super().__init__(header.name, journal, Gate(journal, SharedPlan(Path(launch)) if launch else None))
            self.gate.on_armed = self._on_armed
            self.gate.while_waiting = functools.partial(ctrl_c.ends, self.gate)
            self.replay: LaunchedReplay | None = None
            if launch and replay:
                from agent_hook.replay import launched

                self.answers = self.replay = launched.LaunchedReplay(self, Path(launch), replay)
            if self._pruner is not None:
                self._pruner.start()  # Even if it cannot listen: the disk may be full of old recordings.
                self._listen(undo)
            self._watch_ways_out()
            undo.pop_all()
        self.gate.load_lines = self._load_lines
        self.gate.follow_lines()

    def _load_lines(self) -> Lines:
        from agent_hook.engine.line_holds import LineWatch

        return LineWatch(self)

    def _listen(self, undo: contextlib.ExitStack) -> None:
        self._server = Server(
            self.journal, self.gate, self._execute, self._tick, fails_open(loaded_sources.changed_paths)
        )
        undo.callback(self._server.disown)
        self._discovery = self._announce()
        undo.callback(self._discovery.remove)
        self._server.start()
        self.journal.on_failure = _say_recording_ended
        if self.journal.failure is not None:
            _say_recording_ended(self.journal.failure)
        shield.on_fault = lambda message: self.journal.write(Fault(message=safe_text(message)))
        for fallback in fallbacks.in_force:  # A replay must know of those from before this recording began.
            shield.on_fault(fallback.notice)
        atexit.register(self.close)
        endings.before_ending_by_signal(self.close)
        ctrl_c.end_held_threads_too()
        multiprocessing = sys.modules.get("multiprocessing.util")
        if multiprocessing is not None and sys.modules["multiprocessing"].parent_process() is not None:
            multiprocessing.Finalize(None, self.close, exitpriority=-100)  # Its workers leave without `atexit`.

    def _on_armed(self) -> None:
        fail_closed.stop_if_blind()
        self._watch_ways_out()

    def _watch_ways_out(self) -> None:
        if not self.gate.control.is_armed_by_user:
            return
        adapter_loading.load_for_breakpoints()
        if self._launch:  # Only a launch shares its breakpoints with them.
            from agent_hook.process import unhooked_children

            unhooked_children.watch(self.gate.control)

    def _execute(self, command: Command, reply: Reply) -> None:
        from agent_hook.process import dispatch

        dispatch.execute(self, command, reply)

    def _announce(self) -> DiscoveryFile:
        announcement = Announcement(
            pid=self._pid,
            name=self.name,
            url=self._server.url,
            token=self._server.token,
            recording=self.journal.path,
            started=self._started,
            parent_pid=os.getppid(),
            launch=self._launch,
        )
        return announce(announcement)

    def _tick(self) -> None:
        self._stay_listed()
        fails_open(loaded_sources.note_new_files)()
        fails_open(self.gate.follow_plan)()  # No stop point need come before a line.
        self._tell_of_untraced_threads()

    @fails_open
    def _tell_of_untraced_threads(self) -> None:
        with self.gate.lock:
            warning = self.gate.lines.untraced_threads() if self.gate.lines else None
        if warning and shield.record(warning):
            shield.say(warning)

    def _stay_listed(self) -> None:
        """A cleaner of temporary files may delete the home folder, through which a debugger finds this process."""
        if self.is_closed or self._discovery.exists():
            return
        try:
            earlier, self._discovery = self._discovery, self._announce()
            earlier.disown()
            if self.journal.path is not None and not os.path.exists(self.journal.path):
                say_once(
                    OSError(), f"{home()} was deleted. This process can be reached again, but leaves no recording."
                )
        except OSError as error:
            say_once(error, f"this process cannot be reached: its file in {home()} is gone ({error.strerror}).")

    @fails_open
    @off_the_loop()
    def rename(self, name: str) -> None:
        if self._listens and safe_text(name) != self.name:
            self.name, earlier = safe_text(name), self._discovery
            self._discovery = self._announce()
            self.journal.header = replace(self.journal.header, name=self.name)
            self.journal.write(Renamed(name=self.name))
            earlier.remove()
            earlier.disown()

    def current_findings(self, call: Call, *, has_ended: bool) -> "Sequence[Finding] | None":
        """None when they cannot be known."""
        return None if self.journal.lost else self._watch_findings(call, has_ended)

    @fails_open
    def _watch_findings(self, call: Call, has_ended: bool) -> "Sequence[Finding]":
        from agent_hook.process.findings_watch import FindingsWatch

        with self.implicit_lock:
            self._findings = self._findings or FindingsWatch(self.journal)
        return self._findings.current(call, has_ended=has_ended)

    def run_begins(self, run: ActiveRun) -> None:
        if self.replay is not None:
            self.replay.claim_recording()
        if run.is_implicit:
            self._end_implicit_runs_with_cells()

    @fails_open
    def _end_implicit_runs_with_cells(self) -> None:
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell is not None and self._after_cell not in shell.events.callbacks["post_run_cell"]:
            shell.events.register("post_run_cell", self._after_cell)

    def _after_cell(self, result: object) -> None:
        self._end_implicit_runs(getattr(result, "error_in_exec", None))

    def _end_implicit_runs(self, error: BaseException | None) -> None:
        if self.implicit_runs:
            from agent_hook.engine import placing

            placing.end_implicit_runs(self, error)

    @fails_open
    @off_the_loop()
    def close(self, by_signal: str | None = None) -> None:
        if self.is_closed or os.getpid() != self._pid:
            return
        self.is_closed = True
        self.gate.withdraw_parked()
        self._tell_of_untraced_threads()
        self.gate.follow_lines()
        self._end_implicit_runs(getattr(sys, "last_value", None))
        exit_report.tell(self.gate.control, self.journal, self._launch)
        error = getattr(sys, "last_value", None)
        if self.replay is not None:
            self.replay.close(error, exit_code.asked_for())
        if by_signal is not None:
            changed = endings.changed_source(since=birth_of(lineage()[-1]))
            self.journal.write(Exit(signal=by_signal, changed=changed and safe_text(changed)))
        elif error is not None:
            self.journal.write(Exit(error=type(error).__name__))
        else:
            self.journal.write(Exit(code=exit_code.asked_for()))
        self._discovery.remove()
        deadline = time.monotonic() + _EXIT_SECONDS
        self._server.flush(deadline)
        if self._pruner is not None:
            self._pruner.finish(deadline)

    @fails_open
    def disown(self) -> None:
        """In a forked child: lets go of the parent's files, sockets, locks and holds without touching them."""
        long_texts.lock = threading.RLock()
        loaded_sources.lock = threading.RLock()
        self.implicit_lock = threading.RLock()
        for run in self.open_runs.values():
            run.lock = threading.RLock()
        self.journal.disown()
        if self._listens:
            self._server.disown()
            self._discovery.disown()
        lines, self.gate = self.gate.lines, Gate(self.journal, None)
        if lines is not None:
            lines.follow()


def _say_recording_ended(error: OSError) -> None:
    say_once(error, f"cannot write the recording ({error.strerror}). The program goes on, and holds still work.")
