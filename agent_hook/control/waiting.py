"""A branch that waits at a hold, and carries out there the commands that touch its live objects."""

import math
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.errors import Aborted, Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Set
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import Json
from agent_hook.shield import only_reporting, report, tell

Reply: TypeAlias = Callable[[Ack], None]
How = Literal[
    "continue", "step", "next", "finish", "into", "detach", "abort", "return", "raise", "retry", "take", "live",
    "send", "program", "replay", "answer", "timeout", "withdrawn",
]  # fmt: skip


class Verdict(Struct):
    """How a hold ended, with the result, exception or event that goes with it."""

    how: How
    value: Any = None

    def event(self) -> Any:
        """The answer that ended an idle wait, if one did."""
        if self.how == "abort":
            raise Aborted
        return self.value if self.how in ("send", "program", "replay") else None


class Job(Struct):
    command: BranchCommand
    reply: Reply
    breakpoint: int | None = None
    """The one whose `then` gave the command."""
    carry_out: "Callable[[Any, Waiting], Ack | Coroutine[Any, Any, Ack]] | None" = None
    """In place of the site's own, for a command that itself makes calls."""

    def start(self, waiting: "Waiting") -> Ack | Coroutine[Any, Any, Ack]:
        return (self.carry_out or waiting.site.carry_out)(self.command, waiting)


class Site(Protocol):
    """What a branch is held at."""

    def describe(self, hold: Hold) -> Mapping[str, str]:
        """Fills in the hold, and returns why each word that does not apply does not."""

    def carry_out(self, command: BranchCommand, waiting: "Waiting") -> Ack | Coroutine[Any, Any, Ack]: ...


class Keeper(Protocol):
    """The gate, as a waiting branch uses it."""

    while_waiting: Callable[["Waiting"], AbstractContextManager[object]]

    def is_open(self, hold_id: int) -> bool: ...

    def require(self, hold_id: int) -> object: ...

    def release(self, hold_id: int, verdict: Verdict, **recorded: Json) -> None: ...

    def release_if_open(self, hold_id: int, verdict: Verdict) -> None: ...


def failed_ack(error: Exception) -> Ack:
    if isinstance(error, Refused):
        return Ack(ok=False, message=str(error))
    return Ack(ok=False, message=f"the command failed in the agent: {report('a command', error)}")


def finish_on_thread(pending: Awaitable[Ack] | Callable[[], Ack | Awaitable[Ack]], reply: Reply) -> None:
    """For work that has no branch to run on, or an awaitable whose branch cannot await."""

    async def awaited(outcome: Awaitable[Ack]) -> Ack:
        return await outcome

    def work() -> None:
        import asyncio

        try:
            outcome = pending() if callable(pending) else pending
            reply(outcome if isinstance(outcome, Ack) else asyncio.run(awaited(outcome)))
        except Exception as error:
            reply(failed_ack(error))

    threading.Thread(target=work, name="agdbg-command", daemon=True).start()


class Waiting:
    def __init__(self, gate: Keeper, hold: Hold, site: Site) -> None:
        self.gate = gate
        self.hold = hold
        self.site = site
        self.mailbox: Mailbox[Verdict | Job] = Mailbox()
        self.thread: int | None = threading.get_ident()
        """None when no branch serves this hold's mailbox, so that its commands run on a thread of the hook."""
        self.parked: Callable[[Verdict], object] | None = None
        """Set when the program is not waiting at all. Called with the verdict, under control's lock."""
        self.blocks_loop = False
        self.commanded_by: int | None = None
        """The breakpoint whose `then` gave the latest command, if the user did not."""
        self.batch: Sequence[Waiting] = ()
        """The holds that can only be handed to the program together, this one among them."""

    @property
    def is_open(self) -> bool:
        return self.gate.is_open(self.hold.id)

    @property
    def has_unread_edit(self) -> bool:
        return any(isinstance(letter, Job) and isinstance(letter.command, Set) for letter in self.mailbox.unread())

    def wait(self, timeout: float | None = None) -> Verdict:
        deadline = deadline_after(timeout)
        try:
            with self.gate.while_waiting(self):
                while not isinstance(letter := self.mailbox.get(deadline), Verdict):
                    if letter is None:
                        deadline = self._time_out()
                    elif pending := self._start(letter):
                        finish_on_thread(pending, letter.reply)
        except BaseException:
            self.withdraw()
            raise
        return letter

    async def wait_async(self, timeout: float | None = None) -> Verdict:
        deadline = deadline_after(timeout)
        try:
            with self.gate.while_waiting(self):
                while not isinstance(letter := await self.mailbox.get_async(deadline), Verdict):
                    if letter is None:
                        deadline = self._time_out()
                    elif pending := self._start(letter):
                        ack = Ack(ok=False, message="the held task was cancelled")
                        try:
                            ack = await pending
                        finally:
                            letter.reply(ack)
        except BaseException as error:
            if type(error).__name__ == "CancelledError" and self.hold.kind == "hold" and self.is_open:
                self._tell_of_cancellation()
            self.withdraw()
            raise
        return letter

    def _tell_of_cancellation(self) -> None:
        tell(
            f"the program cancelled {self.hold.subject} {self.hold.name} while it was held. "
            "A timeout of its own keeps ticking during a hold, so lengthen it while you debug"
        )

    def release(self, how: How, value: Any = None, **recorded: Any) -> None:
        self.gate.release(self.hold.id, Verdict(how, value), **recorded)

    def withdraw(self, how: How = "withdrawn") -> None:
        self.gate.release_if_open(self.hold.id, Verdict(how))
        while letter := self.mailbox.take():
            if isinstance(letter, Job):
                letter.reply(Ack(ok=False, message=f"hold {self.hold.id} has gone ({how})"))

    def _time_out(self) -> float:
        # Either this or an answer that won the race leaves a verdict in the mailbox.
        self.gate.release_if_open(self.hold.id, Verdict("timeout"))
        return math.inf

    def _start(self, job: Job) -> Coroutine[Any, Any, Ack] | None:
        try:
            self.gate.require(self.hold.id)
            with only_reporting():
                outcome = job.start(self)
        except Exception as error:
            outcome = failed_ack(error)
        if not isinstance(outcome, Ack):
            return outcome
        job.reply(outcome)
        return None
