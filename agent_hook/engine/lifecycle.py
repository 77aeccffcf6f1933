"""A call's way through its stop points. It yields whatever takes time, and so serves every kind of caller."""

from collections.abc import Callable
from typing import Any

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import recording
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Invoke, Outcome
from agent_hook.engine.specs import Answer
from agent_hook.engine.stop_points import lets_pass, stop_for_lack, stop_point

Attempt = Callable[[], Flow[Phase | None]]
"""Makes the call once, notes its outcome, and returns the stop point that follows.

One that leaves the call pending has handed it over: something else, such as a coroutine that it returned, ends it.
"""


def lifecycle(
    call: Call, attempt: Attempt, mode: Mode, before_end: Callable[[], object] | None = None
) -> Flow[Outcome]:
    """A call that has already begun goes on from its attempt."""
    try:
        if not call.id:
            recording.begin(call)
            if call.kind != "run" and not lets_pass(call):  # Even a generator that does nothing has its cost.
                yield from stop_point(call, "before", mode)
        while call.pending:  # `return` and `raise` end this at a stop point, and `retry` makes it pending again.
            phase = yield from attempt()
            if call.pending:
                return Outcome(call.native)
            if not lets_pass(call):
                yield from stop_point(call, phase, mode)
        if before_end is not None:
            before_end()
    except BaseException as error:
        recording.end(call, error)
        raise
    outcome = Outcome(call.native, call.error)
    if not call.spec.ends_later:
        recording.end(call, call.error)
    return outcome


def settle(call: Call, outcome: Outcome) -> Phase | None:
    error = outcome.take_error()
    return recording.succeed(call, outcome.value) if error is None else recording.fail(call, error)


def take_answer(call: Call) -> Answer | None:
    answer, call.answer = call.answer, None
    return answer


def invoke_or_answer(call: Call, invoke: Callable[[], Any], mode: Mode) -> Flow[Outcome]:
    outcome: Outcome = (yield Invoke(invoke)) if call.answer is None else (yield from play_answer(call, mode))
    return outcome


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
