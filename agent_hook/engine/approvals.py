"""A framework's own interrupts and approvals, as idle runs.

Under `break interrupt` they are held inside the program's call. Otherwise the program gets them as usual,
and they are parked: shown as idle until the program, or the user, resumes the run.
"""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from agent_hook.capture.walk import capture
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import follow, follow_async
from agent_hook.engine.questions import Event, Question
from agent_hook.engine.waits import IdleSite
from agent_hook.errors import Aborted, Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold
from agent_hook.shield import shielded

_MOST_PARKED = 256
_NOT_WAITING = "the program already has this interrupt, and is not waiting in the debugger"


def approval_events(arguments_schema: Any = None) -> dict[str, Any]:
    """What every framework's tool approval accepts."""
    schema = dict(arguments_schema or {"type": "object"})
    shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    closed = {"type": "object", "additionalProperties": False}
    return {
        "approve": {**closed, **shared, "properties": {"args": schema}},
        "reject": {**closed, "properties": {"reason": {"type": "string"}}},
    }


class Interrupt(IdleSite):
    is_optional = True
    confirm: str | None = None
    warning: str | None = None
    batch: list[Waiting] | None = None
    """Shared by entries that are one interrupt to the framework."""

    def __init__(self, call: Call, accepts: Mapping[str, Any], prompt: Any) -> None:
        super().__init__(call, Question(accepts, prompt))
        self.waiting: Waiting | None = None
        self._is_parked = False
        self._resume: Callable[[Event], str] | None = None

    def check(self, event: Event) -> None:
        """Sees an answer that fits its schema, and may still raise `Refused`."""

    def describe(self, hold: Hold) -> Mapping[str, str]:
        refusals = dict(super().describe(hold))
        hold.confirm, hold.warning = self.confirm, self.warning
        if not self._is_parked:
            del refusals["continue"]
            return refusals | {"set state": "the run is between two steps; answer it, with `pause` first to stop again"}
        cannot_send = f"{_NOT_WAITING}. It resumes the run itself; `break interrupt` holds the next one for you"
        return dict.fromkeys(set(WORDS) - {"send"}, _NOT_WAITING) | ({} if self._resume else {"send": cannot_send})

    def read(self, command: Send) -> Event:
        event = super().read(command)
        self.check(event)
        return event

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        if not isinstance(command, Send) or self._resume is None:
            return super().carry_out(command, waiting)
        event = self.read_or_record_refusal(command)
        if self.confirm is not None and not command.confirmed:
            raise Refused(self.confirm)
        waiting.release("send", event, event=event.type, data=capture(event.data))
        return Ack(message=self._resume(event))

    @shielded
    def park(self, on_end: Callable[[Verdict], object], resume: Callable[[Event], str] | None = None) -> None:
        """Shows the run as idle while the program goes on.

        `on_end` hears how the wait ended, under control's lock, so it must not block. It is `withdrawn` at exit,
        and when too many are parked. `resume` makes `send` possible: it runs on a thread of the hook.
        """
        self._is_parked, self._resume = True, resume
        self._is_passing = self.call.run_record.answers_its_interrupt
        gate = self.call.session.gate
        self.waiting = gate.open(self.stop, self, Decision(""), kind="idle", mode="elsewhere", parked=shielded(on_end))
        gate.withdraw_parked(keep=_MOST_PARKED)

    @shielded
    def settle(self, event: str, data: Any = None) -> None:
        """The program answered a parked interrupt itself."""
        if self.waiting is not None:
            try:
                self.waiting.release("program", Event(event, data), event=event, data=capture(data))
            except Refused:  # The user was first.
                return

    @shielded
    def offer(self, replayed: Verdict | None = None, mode: str = "elsewhere") -> Waiting | Verdict | None:
        """Opens a hold if `break interrupt` is armed, or to record the answer that a replay has."""
        gate = self.call.session.gate
        if replayed is not None:
            self.waiting = self.open("elsewhere", replayed)
            return self.waiting
        with gate.lock:
            decision = gate.decide(self.stop) if not self.call.run_record.apart and gate.is_armed else None
            if decision is None or decision.aborts:
                return Verdict("abort") if decision else None
            self.waiting = gate.open(self.stop, self, decision, kind="idle", mode=mode)
            if self.batch is not None:
                self.batch.append(self.waiting)
                self.waiting.batch = self.batch
        return self.waiting


def hold_interrupts(interrupts: Sequence[Interrupt]) -> list[Event | None]:
    """Holds them all at once, if the user asked for that. None means: hand this one to the program."""
    mode = "blocking" if len(interrupts) == 1 else "elsewhere"  # So that one on a loop's thread says it blocks it.
    holds = [interrupt.offer(follow(interrupt.replayed("blocking")), mode) for interrupt in interrupts]
    try:
        return [hold.wait().event() if isinstance(hold, Waiting) else _passed(hold) for hold in holds]
    finally:
        _withdraw(holds)


async def hold_interrupts_async(interrupts: Sequence[Interrupt]) -> list[Event | None]:
    holds = [interrupt.offer(await follow_async(interrupt.replayed("awaiting"))) for interrupt in interrupts]
    try:
        return [(await hold.wait_async()).event() if isinstance(hold, Waiting) else _passed(hold) for hold in holds]
    finally:
        _withdraw(holds)


def _passed(verdict: Verdict | None) -> Event | None:
    if verdict is not None:
        raise Aborted
    return None


def _withdraw(holds: Sequence[Waiting | Verdict | None]) -> None:
    for hold in holds:
        if isinstance(hold, Waiting):
            hold.withdraw()
