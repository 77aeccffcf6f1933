"""The listener as the debugger sees it: a live process with a recording, idle runs and few commands."""

import itertools
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agent_hook.capture.redact import redact_command_line
from agent_hook.capture.scalars import safe_text
from agent_hook.control.branch import Branch
from agent_hook.control.gate import Gate
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.waiting import How, Reply, Verdict, Waiting, failed_ack
from agent_hook.errors import Refused
from agent_hook.process.server import Server
from agent_hook.protocol.commands import Ack, BranchCommand, Command, Detach, ListTools, Send, Status
from agent_hook.protocol.events import FORMAT_VERSION, Event, Exit, Fault, Header, Hold
from agent_hook.shield import say
from agent_hook.storage.discovery import Announcement, announce
from agent_hook.storage.journal import Journal
from agent_hook.storage.retention import Pruner

READ_ONLY = (
    "Stately's stock inspector clients cannot be controlled. The manual's XState page has a transport for `send`"
)
SEND_ONLY = "Stately's inspector cannot hold or edit a JavaScript program; only `send` reaches it"
_EXIT_SECONDS = 1.0


@dataclass(frozen=True)
class Identity:
    pid: int
    name: str
    command: list[str] = field(default_factory=list)
    launch: Path | None = None


class _Gate(Gate):
    takes_events = False

    @property
    def limit(self) -> str:
        return SEND_ONLY if self.takes_events else READ_ONLY

    def status(self) -> Status:
        return replace(super().status(), cannot_hold=self.limit, takes_events=self.takes_events)


@dataclass
class _AtRest:
    accepts: list[str]
    takes_events: bool

    def describe(self, hold: Hold) -> Mapping[str, str]:
        hold.accepts = dict.fromkeys(self.accepts)
        if self.takes_events:
            return {word: SEND_ONLY for word in WORDS if word != "send"}
        return dict.fromkeys(WORDS, READ_ONLY)

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack:
        raise Refused(SEND_ONLY)


class Recorder:
    def __init__(self, identity: Identity, send: Callable[[Send, Reply], None]) -> None:
        started, name = time.time(), safe_text(identity.name)
        header = Header(
            format="agdbg",
            version=FORMAT_VERSION,
            pid=identity.pid,
            name=name,
            time=started,
            argv=redact_command_line(identity.command),
            cwd=safe_text(os.getcwd()),
        )
        self._pruner = Pruner(lambda news: self.write(Fault(message=safe_text(news))))
        self.journal = Journal(header, self._pruner)
        self._pruner.start()
        self.new_branch = itertools.count(1).__next__
        self._send = send
        self._gate = _Gate(self.journal, None)
        self._server = Server(self.journal, self._gate, self._execute)
        announcement = Announcement(
            pid=identity.pid,
            name=name,
            url=self._server.url,
            token=self._server.token,
            recording=self.journal.path,
            started=started,
            launch=str(identity.launch) if identity.launch else None,
        )
        self._discovery = announce(announcement)
        self._server.start()
        self.journal.on_failure = _say_recording_ended
        if self.journal.failure is not None:
            _say_recording_ended(self.journal.failure)

    def write(self, event: Event) -> int:
        return self.journal.write(event)

    def offer_send(self, takes_events: bool) -> None:
        with self._gate.changing():
            self._gate.takes_events = takes_events

    def rest(self, run: int, name: str, accepts: list[str], *, takes_events: bool) -> int:
        """Shows a run as idle, and returns the hold's id."""
        stop = Stop(Frame(None, Branch(run), started=run, is_run=True), run, "event", name, "at")
        site, decision = _AtRest(accepts, takes_events), Decision("" if takes_events else "read-only")
        return self._gate.open(stop, site, decision, kind="idle", mode="elsewhere", parked=lambda _: None).hold.id

    def release(self, hold: int, how: How, **recorded: Any) -> None:
        self._gate.release(hold, Verdict(how), **recorded)

    def _execute(self, command: Command, reply: Reply) -> None:
        try:
            match command:
                case ListTools():
                    reply(Ack(data=[]))
                case Detach():
                    reply(Ack(message="detached: nothing was held"))
                case Send():
                    if command.hold:
                        self._gate.require(command.hold, "send")
                    self._send(command, reply)
                case _:
                    raise Refused(self._gate.limit)
        except Exception as error:
            reply(failed_ack(error))

    def close(self) -> None:
        self.journal.write(Exit())
        self._discovery.remove()
        deadline = time.monotonic() + _EXIT_SECONDS
        self._server.flush(deadline)
        self._pruner.finish(deadline)


def _say_recording_ended(error: OSError) -> None:
    say(f"cannot write the recording ({error.strerror}). The program goes on.")
