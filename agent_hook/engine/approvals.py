"""A framework's own interrupts and approvals, as idle runs.

Under `break interrupt` they are held inside the program's call (`ask`). Otherwise the program gets them as usual, and
they are parked (`Parking`): shown as idle until the program, or the user, resumes the run.
"""

import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture_named
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.stops import Mode
from agent_hook.control.waiting import How, Verdict, Waiting
from agent_hook.engine import recording
from agent_hook.engine.calls import ActiveRun, Call, Host
from agent_hook.engine.flow import Flow
from agent_hook.engine.questions import Event, Question
from agent_hook.engine.waits import IdleSite
from agent_hook.errors import Aborted, Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Send
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import Json
from agent_hook.shield import fails_open, shielded

_MOST_PARKED = 256
_NOT_WAITING = "the program already has this interrupt, and is not waiting in the debugger"


@dataclass(eq=False)
class Interrupt:
    """A question with which a framework stops its run."""

    accepts: Mapping[str, Any]
    """Each event that answers it, with None, a type or a JSON Schema for its payload."""
    prompt: Any
    _: KW_ONLY
    name: str | None = None
    """What the hold is called, if not after the call that it is in."""
    check: Callable[[Event], object] | None = None
    """Sees an answer that fits its schema, and may still raise `Refused`."""
    warning: str | None = None
    confirm: str | None = None
    """What the user must agree to before an answer applies."""
    where: str | None = None
    _waiting: Waiting | None = field(default=None, init=False, repr=False)

    def withdraw(self) -> None:
        """Ends the wait of an `ask` for it, from any thread, as if the user had handed it to the program."""
        if (waiting := self._waiting) is not None:
            waiting.gate.release_if_open(waiting.hold.id, Verdict("withdrawn"))


def approval_events(arguments_schema: Json = None) -> dict[str, Json]:
    """What every framework's tool approval accepts."""
    schema = dict(arguments_schema or {"type": "object"})
    shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    closed = {"type": "object", "additionalProperties": False}
    return {
        "approve": {**closed, **shared, "properties": {"args": schema}},
        "reject": {**closed, "properties": {"reason": {"type": "string"}}},
    }


class InterruptSite(IdleSite):
    is_optional = True

    def __init__(self, call: Call, interrupt: Interrupt) -> None:
        super().__init__(call, Question(interrupt.accepts, interrupt.prompt))
        self.interrupt = interrupt
        self.stop.name = safe_text(interrupt.name) if interrupt.name else self.stop.name
        self._where = interrupt.where or self._where
        self.waiting: Waiting | None = None
        self._is_parked = False
        self._resume: Callable[[Event], str] | None = None

    def describe(self, hold: Hold) -> Mapping[str, str]:
        refusals = dict(super().describe(hold))
        running_clocks = None if self._is_parked else hold.warning
        hold.confirm = self.interrupt.confirm
        hold.warning = "; ".join(filter(None, [running_clocks, self.interrupt.warning])) or None
        if not self._is_parked:
            del refusals["continue"]
            return refusals | {"set state": "the run is between two steps; answer it, with `pause` first to stop again"}
        cannot_send = f"{_NOT_WAITING}. It resumes the run itself; `break interrupt` holds the next one for you"
        return dict.fromkeys(set(WORDS) - {"send"}, _NOT_WAITING) | ({} if self._resume else {"send": cannot_send})

    def read(self, command: Send) -> Event:
        event = super().read(command)
        if self.interrupt.check is not None:
            self.interrupt.check(event)
        return event

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        if not isinstance(command, Send) or self._resume is None:
            return super().carry_out(command, waiting)
        event = self.read_or_record_refusal(command)
        if self.interrupt.confirm is not None and not command.confirmed:
            raise Refused(self.interrupt.confirm)
        waiting.release("send", event, event=event.type, data=capture_named(event.type, event.data))
        return Ack(message=self._resume(event))

    def park(self, on_end: Callable[[Verdict], object], resume: Callable[[Event], str] | None) -> None:
        self._is_parked, self._resume = True, resume
        self._is_passing = self.call.run_record.answers_its_interrupt
        gate = self.call.session.gate
        self.waiting = gate.open(self.stop, self, Decision(""), kind="idle", mode="elsewhere", parked=on_end)
        gate.withdraw_parked(keep=_MOST_PARKED)

    @shielded
    def offer(self, replayed: Verdict | None, mode: Mode, batch: list[Waiting] | None) -> Waiting | Verdict | None:
        """Opens a hold if `break interrupt` is armed, or to record the answer that a replay has."""
        gate = self.call.session.gate
        if replayed is not None:
            return self.open("elsewhere", replayed)
        with gate.lock:
            decision = gate.decide(self.stop) if not self.call.run_record.apart and gate.is_armed() else None
            if decision is None or decision.aborts:
                return Verdict("abort") if decision else None
            waiting = self.interrupt._waiting = gate.open(self.stop, self, decision, kind="idle", mode=mode)
            if batch is not None:
                batch.append(waiting)
                waiting.batch = batch
        return waiting


def ask(call: Call, interrupts: Sequence[Interrupt], mode: Mode, *, as_one: bool = False) -> Flow[list[Event | None]]:
    """Holds them all at once, if the user asked for that. None means: hand this one to the program.

    Those that are one interrupt to the framework, `as_one`, can only be handed over together.
    """
    batch: list[Waiting] | None = [] if as_one else None
    # A single one waits where it is, so that on a loop's thread it says that it blocks the loop.
    waits: Mode = "blocking" if mode == "blocking" and len(interrupts) == 1 else "elsewhere"
    holds: list[Waiting | Verdict | None] = []
    try:
        for interrupt in interrupts:
            site = shielded(InterruptSite)(call, interrupt)
            holds.append(site.offer((yield from site.replayed(mode)), waits, batch) if site else None)
        answers: list[Event | None] = []
        for hold in holds:
            verdict = (yield hold) if isinstance(hold, Waiting) else hold
            answers.append(verdict.event() if verdict else None)
        return answers
    finally:
        for hold in holds:
            if isinstance(hold, Waiting):
                hold.withdraw()


_parkings: weakref.WeakKeyDictionary[Host, dict["Parking", None]] = weakref.WeakKeyDictionary()


def parkings(session: Host) -> list["Parking"]:
    """The newest first."""
    with session.gate.lock:
        return list(reversed(_parkings.get(session, {})))


class Parking:
    """A run whose interrupts the program has got. It stays open, and is shown as idle, until it is resumed."""

    def __init__(
        self, run: ActiveRun, key: object, interrupted: Exception, give_up: Callable[[BaseException], object] | None
    ) -> None:
        """If nobody resumes it, the run ends with `interrupted`, or `give_up` is told that error instead."""
        self.run = run
        self.key = key
        self._interrupted = interrupted
        self._give_up = give_up
        self._sites: list[InterruptSite] = []
        self._lock = run.session.gate.lock
        with self._lock:
            _parkings.setdefault(run.session, {})[self] = None

    @property
    def is_open(self) -> bool:
        return self in _parkings[self.run.session]

    @property
    def interrupts(self) -> list[Interrupt]:
        return [site.interrupt for site in self._sites]

    def add(self, call: Call, interrupt: Interrupt, resume: Callable[[Event], str] | None = None) -> None:
        """`resume` makes `send` possible. It runs on a thread of the hook, and returns what to tell the user."""
        self._sites.append(site := InterruptSite(call, interrupt))
        site.park(self._on_wait_over, resume)

    def settle(self, interrupt: Interrupt, event: Event, *, is_replayed: bool = False) -> None:
        """Records an answer that the program itself gave, or that a replay gives again."""
        with self._lock:
            for site in self._sites:
                if site.interrupt is interrupt and site.waiting and site.waiting.is_open:
                    how: How = "replay" if is_replayed else "program"
                    site.waiting.release(how, event, event=event.type, data=capture_named(event.type, event.data))

    def close(self) -> bool:
        """Ends the waits that are left, but not the run. It succeeds once."""
        with self._lock:
            if not self.is_open:
                return False
            del _parkings[self.run.session][self]
            for site in self._sites:
                if site.waiting is not None:
                    site.waiting.withdraw()
        return True

    @fails_open
    def _on_wait_over(self, verdict: Verdict) -> None:
        """Under control's lock. A wait is withdrawn at exit, and when too many are parked."""
        if verdict.how in ("abort", "withdrawn") and self.close():
            error = Aborted() if verdict.how == "abort" else self._interrupted
            if self._give_up is None:
                recording.end(self.run, error)
            else:
                self._give_up(error)
