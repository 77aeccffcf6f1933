"""A stop point as breakpoints see it."""

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.scalars import safe_text
from agent_hook.control.stops import Frame, Phase, Stop
from agent_hook.engine import recording, states
from agent_hook.engine.calls import Call
from agent_hook.engine.position import current_branch
from agent_hook.protocol.values import ABSENT, Json


def stop_of(call: Call, phase: Phase) -> Stop:
    """Before or after the call."""
    stop = stop_in(call, call.frame, call.kind, call.name, phase)
    stop.other_names = call.spec.other_names
    return stop


def names_of(call: Call) -> tuple[str, ...]:
    """All that a breakpoint may call it."""
    return recording.recorded_name(call.kind, call.name), *call.spec.other_names


def moment_in(call: Call, started: int | None = None) -> Frame:
    """The frame of something that takes no time, such as entering a state."""
    now = call.session.journal.seq
    return Frame(call.frame, current_branch(now), started=call.id if started is None else started, ended=now)


def stop_in(call: Call, frame: Frame, subject: str, name: str, phase: Phase) -> Stop:
    run, error = call.run_record, call.error if phase == "error" else None
    is_new_error = error is not None and recording.raised_it(call, error)
    return Stop(
        frame,
        run.id,
        subject,
        safe_text(name),
        phase,
        scope=lambda: _scope(call, frame, name, phase),
        passive=subject in ("run", "event") or (subject == "state" and phase == "after"),
        error_types=tuple(cls.__name__ for cls in type(error).__mro__) if is_new_error else (),
        state=states.state_seen_by(call) if run.is_state_unreadable else run.captured_state,
    )


def _scope(call: Call, frame: Frame, name: str, phase: Phase) -> dict[str, Json]:
    """What a condition sees."""
    run, state = call.run_record, states.state_seen_by(call)
    scope: dict[str, Json] = {
        "name": name,
        "run": {"name": run.name, "thread_id": run.thread_id},
        "state": None if state is ABSENT else state,
        "args": call.captured_args if frame is call.frame else {},
        "result": call.captured_result if phase == "after" and frame is call.frame else None,
        "error": None,
    }
    if phase == "error" and call.error is not None:
        failure = capture_failure(call.error, with_traceback=False)
        scope["error"] = {"type": failure.type, "message": failure.message}
    # One reply's grace, because `usage()` may follow the call that it describes.
    return scope | run.totals.scope(grace=call.kind == "model" and phase == "after")
