"""A call's way through its stop points. It yields whatever takes time, and so serves every kind of caller."""

from collections.abc import Callable, Iterator

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Invoke, Outcome
from agent_hook.engine.specs import Answer
from agent_hook.engine.stop_points import ask_replay, lets_pass, note_passing, stop_for_lack, stop_point

Attempt = Callable[[], Flow[Phase | None]]
"""Makes the call once, notes its outcome, and returns the stop point that follows.

One that leaves the call pending has handed it over: something else, such as a coroutine that it returned, ends it.
"""


def steps(call: Call, mode: Mode, before_end: Callable[[], object] | None = None) -> Iterator[Flow[None] | None]:
    """Yields each stop point that has something to do, and None where the call is to be attempted.

    The attempt sets `call.phase`. Whoever carries the steps out ends the call if one of them raises. A call that has
    already begun goes on from its attempt.
    """
    if not call.id:
        recording.begin(call)
        if call.kind != "run":
            if lets_pass(call):
                note_passing(call)
            else:
                yield stop_point(call, "before", mode)
    has_passed, ends_here = False, before_end is None and not call.spec.ends_later
    while call.pending:  # `return` and `raise` end this at a stop point, and `retry` makes it pending again.
        yield None
        if call.pending:
            return
        # The end takes a snapshot too, so the stop point's own is needed only if something comes between them.
        has_passed = ends_here and lets_pass(call, call.is_replayed)
        if not has_passed:
            yield stop_point(call, call.phase, mode)
        elif call.is_replayed and call.phase is not None:  # It may still owe its changes to the state.
            yield ask_replay(call, call.phase, mode)
    if before_end is not None:
        before_end()
    call.raises = call.error
    if not call.spec.ends_later:
        recording.end(call, call.error)
    if has_passed:
        note_passing(call)


def lifecycle(
    call: Call, attempt: Attempt, mode: Mode, before_end: Callable[[], object] | None = None
) -> Flow[Outcome]:
    """The steps as one flow, for a call whose attempt is a flow too."""
    try:
        for stop in steps(call, mode, before_end):
            if stop is None:
                call.phase = yield from attempt()
            else:
                yield from stop
    except BaseException as error:
        recording.end(call, error)
        raise
    return take_outcome(call)


def take_outcome(call: Call) -> Outcome:
    error, call.raises = call.raises, None
    return Outcome(call.native, error)


def settle(call: Call, outcome: Outcome) -> Phase | None:
    error = outcome.take_error()
    return recording.succeed(call, outcome.value) if error is None else recording.fail(call, error)


def take_answer(call: Call) -> Answer | None:
    answer, call.answer = call.answer, None
    return answer


def play_answer(call: Call, mode: Mode) -> Flow[Outcome]:
    answer, play = take_answer(call) or Answer(), call.spec.play
    outcome: Outcome = (yield Invoke(lambda: play(answer))) if play else Outcome(answer.result, answer.error)
    if answer.was_left_early:
        return (
            yield from run_dry(call, f"the recording has run dry: {call.kind} {call.name} never finished in it", mode)
        )
    return outcome


def run_dry(call: Call, problem: str, mode: Mode) -> Flow[Outcome]:
    """The recorded program gave the call up here. Unless that happens again in time, the replay stops."""
    yield from stop_for_lack(call, problem, mode)
    return Outcome(error=EOFError(problem))  # The start of a reply must not pass for all of it.
