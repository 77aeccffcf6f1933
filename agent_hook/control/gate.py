"""Puts control's decisions into effect: one lock around the state machine, the waiting branches, and the record."""

import contextlib
import linecache
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from msgspec.structs import replace

from agent_hook.capture.scalars import safe_text
from agent_hook.control import catalog
from agent_hook.control.machine import Control, Decision, OpenHold
from agent_hook.control.mailbox import current_task
from agent_hook.control.plan import SharedPlan
from agent_hook.control.stops import Frame, Mode, Stop
from agent_hook.control.waiting import How, Job, Site, Verdict, Waiting, finish_on_thread
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Imported, ImportedCommand, Send, Status
from agent_hook.protocol.events import Fault, Held, Hold, Intervention, Released
from agent_hook.shield import fails_open, say
from agent_hook.storage.journal import Journal
from agent_hook.unguarded import off_the_loop

UNSEEN_REASON = "a breakpoint could be missed here"
FAULT_REASON = f"the hook failed, so {UNSEEN_REASON}"
LAPSE_REASON = "lines can be missed"
_MOST_NAMES_SENT = 500
_BLOCKS_LOOP = "this is a sync call on an event loop's thread, so the loop's other tasks wait too"
_BLOCKS_LOOP_AT_A_LINE = "a line hold keeps its thread, so the event loop's other tasks wait too"


class Lines(Protocol):
    """What traces the program's lines."""

    def require(self) -> None:
        """Raises `Refused` if they cannot be traced."""

    def follow(self) -> None:
        """Starts, changes or ends the tracing, as control now needs it."""

    def take_lapse(self) -> str | None:
        """Says once why lines can be missed on the calling thread."""

    def untraced_threads(self) -> str | None:
        """A warning that names the threads in which no line breakpoint can hold."""


class Gate:
    def __init__(self, journal: Journal, plan: SharedPlan | None) -> None:
        self.control = Control()
        self.lock = threading.RLock()
        self.on_change: Callable[[], None] = lambda: None
        self.on_armed: Callable[[], None] = lambda: None
        self.while_waiting: Callable[[Waiting], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
        self.send_to_machine: Callable[[Send], Ack] | None = None
        """For an event that names no hold, once the program has a library's state machine."""
        self.imported: Imported | None = None
        self.command_imported: Callable[[ImportedCommand], Ack] | None = None
        """Both are set under `agdbg run FILE.py:OBJECT`."""
        self.lines: Lines | None = None
        self.load_lines: Callable[[], Lines] | None = None
        self.version = 0
        self._journal = journal
        self._plan = plan
        self._waiting: dict[int, Waiting] = {}
        self._screens = 0
        self._told_how_to_attach = False
        if plan is not None:
            first = plan.read()
            self.control.paused = first.paused
            self.control.adopt_breakpoints(first.breakpoints, first.next_id)

    def is_armed(self) -> bool:
        if self._plan is not None:
            self.follow_plan()
        return self.control.is_armed()

    @property
    def is_locked_by_this_thread(self) -> bool:
        return bool(self.lock._is_owned())  # type: ignore[attr-defined]

    @property
    def is_attached(self) -> bool:
        # `agdbg run` counts from the start, before its screen has found this process.
        return self._screens > 0 or (self._plan is not None and self._plan.has_screen())

    def follow_plan(self) -> None:
        if self._plan is not None and self._plan.has_changed():
            with self.changing():
                plan = self._plan.read()
                self.control.adopt_breakpoints(plan.breakpoints, plan.next_id)

    def publish_plan(self, *, ends_pause: bool = False) -> None:
        if self._plan is not None:
            self._plan.publish(self.control, ends_pause=ends_pause)

    @contextlib.contextmanager
    def changing(self) -> Iterator[Control]:
        with self.lock:
            try:
                yield self.control
            finally:
                self.follow_lines()
                self.version += 1
                self.on_change()
        if self.control.is_armed_by_user and not self.is_locked_by_this_thread:
            self.on_armed()

    def require_lines(self) -> None:
        if self.load_lines is None:
            raise Refused("this program's lines cannot be traced")
        self.lines = self.lines or self.load_lines()
        self.lines.require()

    def follow_lines(self) -> None:
        with self.lock:
            if self.lines is None and self.load_lines is not None and self.control.needs_lines:
                self.lines = self.load_lines()
            if self.lines is not None:
                self.lines.follow()

    def status(self) -> Status:
        with self.lock:
            for waiting in [each for each in self._waiting.values() if each.mailbox.is_abandoned()]:
                waiting.withdraw()
            names = {kind: catalog.names(kind)[:_MOST_NAMES_SENT] for kind in ("tool", "model", "state")}
            status = replace(self.control.status(), names=names, lost_events=self._journal.lost)
            if self.imported is not None:  # An answer is for the thread just loaded or forked, whichever client asks.
                status.holds.sort(key=lambda hold: (hold.kind == "idle", -hold.run * (hold.kind == "idle")))
            return replace(status, takes_events=self.send_to_machine is not None, imported=self.imported)

    def count_screen(self, change: int) -> None:
        with self.lock:
            self._screens += change
            self._told_how_to_attach = False
            if change < 0:
                self._tell_how_to_attach()

    def decide(self, stop: Stop) -> Decision | None:
        with self.lock:
            decision = self.control.arrive(stop)
            if self.lines is not None:
                self.lines.follow()
                if decision is None and (lapse := self.lines.take_lapse()):
                    decision = Decision(lapse, stop.run_frame if self.control.only_aborts else None)
            if decision is not None and decision.aborts and not decision.aborts.aborted:
                stop.frame.branch.has_met_abort = True
                say(f"aborting the run: {decision.reason}")
                self.abort(decision.aborts, decision.reason)
            return decision

    def open(
        self,
        stop: Stop,
        site: Site,
        decision: Decision,
        *,
        kind: str = "hold",
        mode: Mode = "blocking",
        parked: Callable[[Verdict], object] | None = None,
        quietly: bool = False,
    ) -> Waiting:
        hold = Hold(
            kind=kind,
            run=stop.run,
            call=stop.frame.started,
            subject=stop.subject,
            name=stop.name,
            phase=stop.phase,
            reason=safe_text(decision.reason),
            stepped_from=decision.stepped_from,
        )
        refusals = site.describe(hold)
        if hold.where and hold.source_line is None:
            filename, _, line = hold.where.rpartition(":")
            with off_the_loop():
                hold.source_line = safe_text(linecache.getline(filename, int(line)).strip()) or None
        waiting = Waiting(self, hold, site)
        waiting.parked = parked
        if mode == "elsewhere":
            waiting.thread = None
        elif mode == "blocking" and current_task() is not None:
            waiting.blocks_loop = True
            blocks = _BLOCKS_LOOP_AT_A_LINE if stop.subject == "line" else _BLOCKS_LOOP
            is_known = stop.subject == "line" and decision.reason in ("step", "next", "finish")
            hold.warning = "; ".join(filter(None, [hold.warning, "" if is_known else blocks])) or None
        with self.changing() as control:
            control.open(hold, stop, refusals)
            held = control.holds[hold.id]
            self._waiting[hold.id], held.is_hidden = waiting, bool(decision.commands)
            try:
                self._journal.write(Held(call=hold.call, hold=replace(hold, values={})))
                if (aborted := stop.frame.aborted_run) and aborted.ended is None:
                    self.release_if_open(hold.id, Verdict("abort"))
                elif decision.commands:
                    from agent_hook.control.then_running import run_commands

                    run_commands(self, held, decision.commands)
                if not quietly:
                    self._tell_how_to_attach()
            except BaseException:  # The caller will not wait, so the hold must not stay listed.
                self.release_if_open(hold.id, Verdict("withdrawn"))
                raise
        return waiting

    def reveal(self, hold_id: int, refusal: str | None = None) -> None:
        """Gives the user a hold that its breakpoint's commands have not ended."""
        with self.changing() as control:
            if (held := control.holds.get(hold_id)) is None:
                return
            held.is_hidden, held.hold.reason = False, safe_text(refusal or held.hold.reason)
            if refusal and not self.is_attached:
                say(held.hold.reason)
            self._tell_how_to_attach()

    def note(self, call: int, message: str) -> None:
        """Tells of something that did not take effect."""
        self._journal.write(Fault(call=call, message=safe_text(message)))
        say(message)

    def _tell_how_to_attach(self) -> None:
        shown = (each.hold for each in self.control.holds.values() if not each.is_hidden)
        hold = next((each for each in shown if self._waiting[each.id].parked is None), None)
        if hold is not None and not self._told_how_to_attach and not self.is_attached:
            self._told_how_to_attach = True
            doing = f"held {hold.phase} {hold.subject} {hold.name}" if hold.kind == "hold" else "idle"
            doing = f"held at {hold.where}" if hold.subject == "line" else doing
            waits = f", waiting for {', '.join(hold.accepts)}" if hold.accepts else ""
            if hold.reason.startswith((FAULT_REASON, LAPSE_REASON, UNSEEN_REASON)):
                doing = f"held, because {hold.reason}"
            say(f"{doing}{waits}. To attach: agdbg attach {os.getpid()}")

    def is_open(self, hold_id: int) -> bool:
        return hold_id in self._waiting

    def require(self, hold_id: int, word: str | None = None) -> OpenHold:
        with self.lock:
            return self.control.require(hold_id, word)

    def release(self, hold_id: int, verdict: Verdict, **recorded: Any) -> None:
        with self.changing() as control:
            held = control.close(hold_id, verdict.how)
            fails_open(self._journal.write)(Released(call=held.hold.call, hold=hold_id, how=verdict.how, **recorded))
            waiting = self._waiting.pop(hold_id)
            self.follow_lines()  # Before the branch wakes, or it could run past the line that it is to stop at.
            (waiting.parked or waiting.mailbox.put)(verdict)
            self._told_how_to_attach = self._told_how_to_attach and bool(self._waiting)

    def resume(self, hold_id: int, how: How) -> list[int]:
        """Returns the holds that it released."""
        with self.lock:
            self.control.require(hold_id, how)
            if self._waiting[hold_id].has_unread_edit:  # The call would run without it.
                raise Refused(f"hold {hold_id} has an edit that its busy loop has not applied yet; try again")
            waiting = self._waiting[hold_id]
            batch = [each.hold.id for each in waiting.batch or [waiting] if each.hold.id in self._waiting]
            for each in batch:
                self.release(each, Verdict(how))
            return batch

    def release_if_open(self, hold_id: int, verdict: Verdict) -> None:
        with contextlib.suppress(Refused):
            self.release(hold_id, verdict)

    def abort_held_runs(self, reason: str) -> None:
        with self.lock:
            while held := next((each for each in self.control.holds.values() if each.hold.kind == "hold"), None):
                self.abort(held.stop.run_frame, reason)

    def withdraw_parked(self, *, keep: int = 0) -> None:
        """All but the newest `keep`."""
        with self.lock:
            parked = [hold_id for hold_id, waiting in self._waiting.items() if waiting.parked is not None]
            for hold_id in parked[: max(0, len(parked) - keep)]:
                self.release_if_open(hold_id, Verdict("withdrawn"))

    def abort(self, frame: Frame, reason: str) -> None:
        with self.changing() as control:
            self._journal.write(Intervention(call=frame.started, word="abort", subject=reason))
            for hold_id in control.abort(frame):
                self.release(hold_id, Verdict("abort"))

    def hand_to_branch(self, hold_id: int, word: str, job: Job) -> None:
        with self.lock:
            self.control.require(hold_id, word)
            waiting = self._waiting[hold_id]
            for other in self._waiting.values():
                if other is not waiting and other.blocks_loop and other.thread == waiting.thread:
                    raise Refused(f"hold {other.hold.id} blocks the loop that hold {hold_id} runs on; release it first")
            waiting.commanded_by = job.breakpoint
            if waiting.thread is None:
                finish_on_thread(lambda: job.start(waiting), job.reply)
            else:
                waiting.mailbox.put(job)
