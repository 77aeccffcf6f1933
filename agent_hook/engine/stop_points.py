"""At a stop point: asks the gate whether to hold, asks a replay for its answer, and obeys."""

from collections.abc import Callable

from agent_hook import shield
from agent_hook.control.machine import Decision
from agent_hook.control.stops import Frame, Mode, Phase, Stop
from agent_hook.control.waiting import Site, Verdict, Waiting
from agent_hook.engine import faults, recording, states
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.scopes import names_of, stop_in, stop_of
from agent_hook.errors import Aborted
from agent_hook.protocol.events import Usage


def lets_pass(call: Call, is_answered: bool = False) -> bool:
    """Whether a stop point has nothing to decide: no abort, no answer to find, and nothing armed that concerns it."""
    if call.session.answers is not None and not is_answered:
        return False
    try:
        gate = call.session.gate
        if gate.is_armed() and gate.control.may_stop_at(call.kind, names_of(call)):
            return False
        return not (gate.control.has_aborted and call.frame.aborted_run)
    except Exception:  # The way through the stop point meets it again, behind the shield.
        return False


def note_passing(call: Call) -> None:
    """A `break watch` that is set later compares with the state at the last stop point, held there or not."""
    if call.kind != "function":
        call.run_record.state_at_last_stop = call.run_record.captured_state


def stop_point(call: Call, phase: Phase | None, mode: Mode) -> Flow[None]:
    """A phase of None is none at all, as after a framework's interrupt."""
    if phase is None or (call.run_record.state is None and lets_pass(call)):
        return
    if arrival := _arrive_at_call(call, phase, mode):
        obey(call, (yield arrival) if isinstance(arrival, Waiting) else arrival)
    yield from ask_replay(call, phase, mode)


def ask_replay(call: Call, phase: Phase, mode: Mode) -> Flow[None]:
    answers = call.session.answers
    if answers is not None and (verdict := (yield from answers.at(call, phase, mode))):
        obey(call, verdict)


def stop_for_lack(call: Call, problem: str, mode: Mode) -> Flow[None]:
    """Stops a replay or a script at what it has no answer for. Returns if the user goes live."""
    answers = call.session.answers
    if answers is not None and (verdict := (yield from answers.lacks(call, problem, mode))):
        obey(call, verdict)


def obey(call: Call, verdict: Verdict) -> None:
    match verdict.how:
        case "abort":
            raise Aborted
        case "raise":
            raise verdict.value
        case "answer":
            call.answer, call.is_replayed, call.usage = verdict.value, True, verdict.value.usage
        case "return":
            if call.kind == "model" and not call.is_usage_counted:  # A made-up reply cost nothing.
                call.usage = Usage(input_tokens=0, output_tokens=0)
            call.pending, call.error, call.is_made_up = False, None, True
            recording.set_result(call, verdict.value)
        case "retry":
            recording.begin_again(call)
        case "step" | "next" if call.is_observed and call.kind == "tool" and call.pending:
            # A step ends at a call that starts after this one ended, but a reply's next tool starts before that.
            stepped, call.frame = call.frame, Frame(call.frame.parent, call.frame.branch, call.frame.started)
            stepped.ended = call.session.journal.seq


@shield.shielded
def _arrive_at_call(call: Call, phase: Phase, mode: Mode) -> Waiting | Verdict | None:
    if call.kind == "function":
        return None
    if phase != "before":
        states.snapshot(call.run_record, call)
    return arrive(call, call.frame, lambda: stop_of(call, phase), mode, lambda stop: site_at(call, stop))


def site_at(call: Call, stop: Stop, where: str | None = None) -> Site:
    """What a user can change is loaded only once something is held."""
    from agent_hook.engine.interventions import CallSite

    return CallSite(call, stop, where)


def arrive(
    call: Call,
    frame: Frame,
    describe: Callable[[], Stop],
    mode: Mode,
    site: Callable[[Stop], Site],
    insist: str | None = None,
) -> Waiting | Verdict | None:
    """A hold to wait at, a verdict to obey at once, or None to pass. `insist` is a reason to hold regardless."""
    run, gate = call.run_record, call.session.gate
    previous_state, run.state_at_last_stop = run.state_at_last_stop, run.captured_state
    if run.apart or not (gate.is_armed() or insist or frame.aborted_run):
        return None
    stop = describe()
    stop.previous_state = previous_state
    try:
        _look_around(call, stop)
        with gate.lock:  # In one piece, or a hold could open just after a `detach` had cleared them all.
            decision = gate.decide(stop) or (Decision(insist) if insist else None)
            if decision is None:
                return None
            return Verdict("abort") if decision.aborts else gate.open(stop, site(stop), decision, mode=mode)
    except Exception as error:
        if not (insist or gate.control.is_armed_by_user):
            raise
        return faults.hold_at_fault(call, stop, shield.describe("a stop point", error), mode)


def _look_around(call: Call, stop: Stop) -> None:
    """Adds what only some breakpoints need, since it is costly."""
    run, control = call.run_record, call.session.gate.control
    if run.parent is not None and (control.has_breakpoint("if") or control.has_breakpoint("watch")):
        stop.outer = [_stop_around(inner.parent, stop.frame) for inner in run.with_enclosing_runs() if inner.parent]
    if control.has_breakpoint("finding"):
        has_ended = stop.frame is call.frame and stop.phase in ("after", "error")
        stop.findings = call.session.current_findings(call, has_ended=has_ended)


def _stop_around(call: Call, frame: Frame) -> Stop:
    """How the run of `call` sees a stop point in a run that is nested in that call."""
    run: ActiveRun = call.run_record
    states.snapshot(run, call)
    stop = stop_in(call, frame, "run", run.name, "at")
    stop.previous_state, run.state_at_last_stop = run.state_at_last_stop, run.captured_state
    return stop


def last_phase(run: Call, error: BaseException | None) -> Phase | None:
    """The stop point at the end of a run, where a last change of state or an error can still be caught."""
    if error is None:
        return "after"
    return recording.fail(run, error) if isinstance(error, Exception) else None
