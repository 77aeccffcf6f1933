"""What becomes of a call that the hook cannot hold or answer, once the user has asked for control.

There are two causes. After a *fault* of the hook, the program waits with the fault as its reason, and `continue` lets
it go on unheld. A *blind spot* is a framework whose calls the hook cannot see at all: no hold could ever come, so the
program is stopped with exit code 2. So it is when even the hold at a fault cannot be opened.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NoReturn

from agent_hook import shield
from agent_hook.errors import Aborted, Refused
from agent_hook.process import switch

if TYPE_CHECKING:
    from agent_hook.control.stops import Stop
    from agent_hook.control.waiting import Waiting
    from agent_hook.engine.calls import Call
    from agent_hook.process.session import Session
    from agent_hook.protocol.commands import Ack, BranchCommand
    from agent_hook.protocol.events import Hold

blind_spots: list[str] = []
"""Each is a sentence that names a framework, the cause, and what the user can do."""

FAULT_REASON = "the hook failed, so a breakpoint could be missed here"
_WAYS_ON = ("continue", "step", "next", "finish", "abort")
_here = threading.local()


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """For work on a thread that is already held, where a second hold would keep the first from being served."""
    earlier, _here.is_suspended = getattr(_here, "is_suspended", False), True
    try:
        yield
    finally:
        _here.is_suspended = earlier


def _is_controlled(session: "Session") -> bool:
    is_replaying = session.answers is not None and not getattr(session.answers, "is_live", False)
    return is_replaying or session.gate.control.is_armed_by_user


def stop_program(reason: str) -> NoReturn:
    """At once, since the program could catch an exception and make the call after all."""
    shield.record(reason)
    shield.say(f"{reason} The program was stopped.")
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if session := switch.started_session():
        with suspended():
            session.close()
    os._exit(2)


# Blind spots.


def note_blind_spot(problem: str) -> None:
    blind_spots.append(problem)
    session = switch.session() if "AGDBG_LAUNCH" in os.environ else switch.started_session()
    if session is not None and _is_controlled(session):
        if session.answers is not None and "AGDBG_LAUNCH" not in os.environ:  # A test fails; its runner goes on.
            _stop_replay(session.enclosing_call(), problem)
        stop_program(problem)
    shield.record(problem)
    shield.say(problem)


def refuse_control_if_blind() -> None:
    if blind_spots:
        raise Refused(blind_spots[0])


# Faults.


def after_fault(doing: str, error: BaseException) -> None:
    """Returns when the program may go on."""
    session = switch.started_session()
    is_programs_thread = not threading.current_thread().name.startswith("agdbg-")
    if session is None or not is_programs_thread or getattr(_here, "is_suspended", False) or not _can_wait(session):
        shield.report(doing, error)
        return
    fault = shield.describe(doing, error)
    shield.record(fault)
    with suspended():
        try:
            if session.gate.is_locked_by_this_thread:  # No command could release the hold.
                raise RuntimeError("it happened while a hold was being changed")
            call = session.enclosing_call()
            _stop_replay(call, f"the hook failed ({fault})")
            if not _is_controlled(session):
                return
            arrival = hold_at_fault(call, _stop_inside(call), fault, "blocking")
        except Exception as second:
            _give_up(fault, second)
        if arrival.wait().how == "abort":
            raise Aborted


def _can_wait(session: "Session") -> bool:
    return _is_controlled(session) and not session.is_closed


def _stop_replay(call: "Call", problem: str) -> None:
    from agent_hook.engine.answer import stop_for_lack
    from agent_hook.engine.flow import follow

    follow(stop_for_lack(call, problem, "blocking"))


def _stop_inside(call: "Call") -> "Stop":
    from agent_hook.control.stops import Frame, Stop
    from agent_hook.engine.position import current_branch

    now = call.session.journal.seq
    frame = Frame(call.frame, current_branch(now), started=call.id, ended=now)
    return Stop(frame, call.run_record.id, "fault", call.name, "at")


def hold_at_fault(call: "Call", stop: "Stop", fault: str, mode: str) -> "Waiting":
    """A hold that needs nothing of the program's values, since reading those may be what failed."""
    from agent_hook.control.machine import Decision

    gate, reason = call.session.gate, f"{FAULT_REASON}: {fault}"
    try:
        with gate.lock:
            if gate.control.only_aborts:  # Nobody attends such a job. The hold below then ends at once.
                shield.say(f"{reason}. The run is aborted.")
                gate.abort(stop.run_frame, reason)
            return gate.open(stop, _FaultSite(call.where), Decision(reason), mode=mode)
    except Exception as second:
        _give_up(fault, second)


def _give_up(fault: str, second: Exception) -> NoReturn:
    stop_program(f"the hook failed ({fault}), and cannot hold the program ({shield.describe('the hold', second)}).")


class _FaultSite:
    _REFUSAL = "the hook failed here; `continue` lets the program go on unheld, and `abort` ends the run"

    def __init__(self, where: str | None) -> None:
        self._where = where

    def describe(self, hold: "Hold") -> Mapping[str, str]:
        from agent_hook.control.machine import WORDS

        hold.where = self._where
        return {word: self._REFUSAL for word in WORDS if word not in _WAYS_ON}

    def carry_out(self, command: "BranchCommand", waiting: "Waiting") -> "Ack":
        raise Refused(self._REFUSAL)
