"""What becomes of a call that the hook cannot hold or answer, once the user has asked for control.

There are two causes. After a *fault* of the hook, the program waits with the fault as its reason, and `continue` lets
it go on unheld. A *blind spot* is a framework whose calls the hook cannot see at all: no hold could ever come, so the
program is stopped with exit code 2. A framework that has fallen back is a blind spot only for what `fallbacks.py` says.
"""

import os
import threading

from agent_hook import shield
from agent_hook.control.breakpoints import parse_breakpoint
from agent_hook.control.stops import Stop
from agent_hook.engine import faults, hosting
from agent_hook.engine.calls import Answers, Call, Host
from agent_hook.errors import Aborted, Refused
from agent_hook.process import fallbacks

blind_spots: list[str] = []
"""Each is a sentence that names a framework, the cause, and what the user can do."""
_risks: dict[tuple[str, str], None] = {}
"""Each is a kind of breakpoint, and something that it would miss."""


def _is_controlled(session: Host) -> bool:
    is_replaying = session.answers is not None and not session.answers.is_live
    control = session.gate.control  # The first test needs the least stack, of which a fault may have left little.
    return is_replaying or (control.is_armed() and control.is_armed_by_user)


def note_blind_spot(session: Host | None, problem: str) -> None:
    blind_spots.append(problem)
    if session is not None and _is_controlled(session):
        _stop(session, problem)
    shield.record(problem)
    shield.say(problem)


def note_fallback(session: Host | None, fallback: fallbacks.Fallback) -> None:
    fallbacks.in_force.append(fallback)
    if session is not None:
        answers = None if session.answers is None or session.answers.is_live else session.answers
        if problem := _unserved(session) or fallbacks.unreplayable(answers):
            _stop(session, problem)
    shield.record(fallback.notice)
    shield.say(fallback.notice)
    if session is not None:
        fallbacks.guard_armed_tools(session.gate.control, fallback)
        fallbacks.ask_about_models(session.gate.control, fallback)


def note_risk(session: Host | None, kind: str, what: str) -> None:
    _risks[kind, what] = None
    if session is not None:
        _tell_risks(session)


def _tell_risks(session: Host) -> None:
    kinds = {each.kind for each in session.gate.control.user_breakpoints}
    for kind, what in list(_risks):
        if kind in kinds:
            shield.tell(f"`break {kind}` cannot hold {what}")


def _unserved(session: Host) -> str | None:
    return fallbacks.unserved(session.gate.control.user_breakpoints, paused=session.gate.control.paused)


def _stop(session: Host, problem: str) -> None:
    if session.answers is not None and "AGDBG_LAUNCH" not in os.environ:  # A test fails; its runner goes on.
        _tell_the_answers(session, problem)
    faults.stop_program(problem)


def _tell_the_answers(session: Host, problem: str) -> Call:
    """Returns the call in which the problem arose."""
    from agent_hook.engine.flow import follow
    from agent_hook.engine.placing import enclosing_call
    from agent_hook.engine.stop_points import stop_for_lack

    call = enclosing_call(session)
    follow(stop_for_lack(call, problem, "blocking"))
    return call


def reason_not_to_replay(answers: Answers) -> str | None:
    return blind_spots[0] if blind_spots else fallbacks.unreplayable(answers)


def refuse_control_if_blind(breakpoint_spec: str | None = None) -> None:
    """Without a spec, the user asks for a pause."""
    if blind_spots:
        raise Refused(blind_spots[0])
    wanted = [parse_breakpoint(breakpoint_spec)] if breakpoint_spec and fallbacks.in_force else []
    if problem := fallbacks.unserved(wanted, paused=breakpoint_spec is None):
        raise Refused(problem)


def stop_if_blind() -> None:
    """The program itself, or another process of its launch, has armed something."""
    if blind_spots:
        faults.stop_program(blind_spots[0])
    if (session := hosting.started) is not None:
        _tell_risks(session)
    if fallbacks.in_force and session is not None:
        if problem := _unserved(session):
            faults.stop_program(problem)
        fallbacks.guard_armed_tools(session.gate.control, fallbacks.in_force[0])


def after_fault(doing: str, error: BaseException) -> None:
    """Returns when the program may go on."""
    session = hosting.started
    is_programs_thread = not threading.current_thread().name.startswith("agdbg-")
    if session is None or session.is_closed or not is_programs_thread or not _is_controlled(session):
        shield.report(doing, error)
        return
    fault = shield.describe(doing, error)
    shield.record(fault)
    with shield.only_reporting():
        try:
            if session.gate.is_locked_by_this_thread:  # No command could release the hold.
                raise RuntimeError("it happened while a hold was being changed")
            from agent_hook.engine.placing import enclosing_call
            from agent_hook.engine.scopes import moment_in

            is_unseen = isinstance(error, shield.OutOfSight)
            if isinstance(error, shield.PastBreakpoints):
                call = enclosing_call(session)
            else:
                call = _tell_the_answers(session, fault if is_unseen else f"the hook failed ({fault})")
            if not _is_controlled(session):
                return
            stop = Stop(moment_in(call), call.run_record.id, "unseen" if is_unseen else "fault", call.name, "at")
            waiting = faults.hold_at_fault(call, stop, fault, "blocking")
        except Exception as second:
            faults.give_up(fault, second)
        if waiting.wait().how == "abort":
            raise Aborted
