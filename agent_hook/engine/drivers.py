"""Carry out a call's lifecycle for a function, a coroutine, a generator and an async generator.

`invoke` must read `call.args` each time that it is called, since the user may have edited them.
"""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Outcome, follow, follow_async
from agent_hook.engine.lifecycle import Attempt, invoke_or_answer, lifecycle, settle
from agent_hook.engine.position import current_call
from agent_hook.engine.relay import Deliver, Relay


def _attempt(call: Call, invoke: Callable[[], Any], mode: Mode) -> Flow[Phase | None]:
    return settle(call, (yield from invoke_or_answer(call, invoke, mode)))


def run(call: Call, invoke: Callable[[], Any]) -> Any:
    return run_attempts(call, functools.partial(_attempt, call, invoke, "blocking"))


def run_attempts(call: Call, attempt: Attempt) -> Any:
    outer = current_call.get()
    current_call.set(call)
    try:
        return follow(lifecycle(call, attempt, "blocking")).unwrap()
    finally:
        current_call.set(outer)


async def run_async(call: Call, invoke: Callable[[], Awaitable[Any]]) -> Any:
    outer, attempt = current_call.get(), functools.partial(_attempt, call, invoke, "awaiting")
    current_call.set(call)
    try:
        return (await follow_async(lifecycle(call, attempt, "awaiting"))).unwrap()
    finally:
        current_call.set(outer)  # Not `reset`: a coroutine that is dropped is closed in another context.


def _until_chunk(flow: Generator[Any, Any, Outcome], move: Outcome | None) -> Flow[Deliver | Outcome]:
    """The part of a stream's flow from the reader's last move to the next chunk, or to the end."""
    try:
        effect = flow.send(move)
        while type(effect) is not Deliver:
            try:
                result = yield effect
            except GeneratorExit:
                raise
            except BaseException as error:
                effect = flow.throw(error)
            else:
                effect = flow.send(result)
    except StopIteration as stop:
        effect = stop.value
    reached: Deliver | Outcome = effect
    return reached


def stream(call: Call, invoke: Callable[[], Any]) -> Generator[Any, Any, Any]:
    flow, move = Relay(call, invoke, "blocking").flow(), None
    while isinstance(reached := follow(_until_chunk(flow, move)), Deliver):
        try:
            move = Outcome((yield reached.chunk))
        except BaseException as error:
            move = Outcome(error=error)
    return reached.unwrap()


async def stream_async(call: Call, invoke: Callable[[], Any]) -> AsyncGenerator[Any, Any]:
    flow, move = Relay(call, invoke, "awaiting").flow(), None
    while isinstance(reached := await follow_async(_until_chunk(flow, move)), Deliver):
        try:
            move = Outcome((yield reached.chunk))
        except BaseException as error:
            move = Outcome(error=error)
    reached.unwrap()
