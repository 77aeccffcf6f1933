"""Carry out a call's lifecycle for a function, a coroutine, a generator and an async generator.

`invoke` must read `call.args` each time that it is called, since the user may have edited them.
"""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import CoroutineType
from typing import Any

from agent_hook.engine import recording
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow, Outcome, follow, follow_async
from agent_hook.engine.lifecycle import play_answer, settle, steps, take_outcome
from agent_hook.engine.position import current_call
from agent_hook.engine.relay import Deliver, Relay

HANDED_OVER = object()
"""What `invoke` returns to leave the call pending, for something else to end."""


def run(call: Call, invoke: Callable[[], Any]) -> Any:
    """Calls `invoke` from this very frame, since each frame of ours takes room from the program's recursion."""
    outer = current_call.get()
    current_call.set(call)
    try:
        for stop in steps(call, "blocking"):
            if stop is not None:
                follow(stop)
            elif call.answer is not None:
                call.phase = settle(call, follow(play_answer(call, "blocking")))
            else:
                try:
                    value = invoke()
                except Exception as error:
                    call.phase = recording.fail(call, error)
                else:
                    call.phase = None if value is HANDED_OVER else recording.succeed(call, value)
    except BaseException as error:
        recording.end(call, error)
        raise
    finally:
        current_call.set(outer)
    return call.native if call.raises is None else take_outcome(call).unwrap()


async def run_async(call: Call, invoke: Callable[[], Awaitable[Any]]) -> Any:
    outer = current_call.get()
    current_call.set(call)
    try:
        for stop in steps(call, "awaiting"):
            if stop is not None:
                await follow_async(stop)
            elif call.answer is not None:
                call.phase = settle(call, await follow_async(play_answer(call, "awaiting")))
            else:
                try:
                    value = invoke()
                    value = await value if type(value) is CoroutineType or inspect.isawaitable(value) else value
                except Exception as error:
                    call.phase = recording.fail(call, error)
                else:
                    call.phase = recording.succeed(call, value)
    except BaseException as error:
        recording.end(call, error)
        raise
    finally:
        current_call.set(outer)  # Not `reset`: a coroutine that is dropped is closed in another context.
    return call.native if call.raises is None else take_outcome(call).unwrap()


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
