"""Calls that yield. The call is current only while its generator runs, not while the consumer does."""

from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from agent_hook.engine.answer import Answer, stop_for_lack
from agent_hook.engine.calls import Call
from agent_hook.engine.chunks import AFTER_CHUNKS
from agent_hook.engine.flow import Flow, follow, follow_async


def stream(call: Call, invoke: Callable[[], Generator[Any, Any, Any]]) -> Generator[Any, Any, Any]:
    returned = None
    call.begin()
    try:
        call.hold("before")
        while call.pending:
            try:
                call.result = returned = yield from _relay(call, invoke)
            except Exception as error:
                call.hold(call.fail(error))
                if call.error is error:
                    raise
            else:
                call.hold(call.finish_stream())
                break
        else:  # Skipped with `return`.
            yield from call.result
    except BaseException as error:
        call.end(error)
        raise
    call.end()
    return returned


def _relay(call: Call, invoke: Callable[[], Generator[Any, Any, Any]]) -> Generator[Any, Any, Any]:
    inner = invoke()
    advance: Callable[[Any], Any] = inner.send
    given: Any = None
    while True:
        try:
            with call.inside():
                chunk = advance(given)
        except StopIteration as stop:
            return stop.value
        _record(call, chunk)
        try:
            advance, given = inner.send, (yield chunk)
        except GeneratorExit:
            with call.inside():
                inner.close()
            raise
        except BaseException as error:
            advance, given = inner.throw, error


async def stream_async(call: Call, invoke: Callable[[], AsyncGenerator[Any, Any]]) -> AsyncGenerator[Any, Any]:
    call.begin()
    try:
        await call.hold_async("before")
        while call.pending:
            try:
                inner = invoke()
                advance = inner.asend(None)
                while True:
                    with call.inside():
                        chunk = await advance
                    _record(call, chunk)
                    try:
                        advance = inner.asend((yield chunk))
                    except GeneratorExit:
                        with call.inside():
                            await inner.aclose()
                        raise
                    except BaseException as error:
                        advance = inner.athrow(error)
            except StopAsyncIteration:
                pass
            except Exception as error:
                await call.hold_async(call.fail(error))
                if call.error is error:
                    raise
                continue
            await call.hold_async(call.finish_stream())
            break
        else:  # Skipped with `return`.
            for chunk in call.result:
                yield chunk
    except BaseException as error:
        call.end(error)
        raise
    call.end()


def _record(call: Call, chunk: Any) -> None:
    call.refusals = AFTER_CHUNKS
    call.chunks.add(chunk, is_reply=call.kind == "model")


def stand_in(call: Call, answer: Answer) -> Generator[Any, Any, Any]:
    for chunk in answer.chunks or ():  # noqa: UP028 (a list cannot be sent to)
        yield chunk
    follow(_end_stand_in(call, answer, "blocking"))
    return answer.result


async def stand_in_async(call: Call, answer: Answer) -> AsyncGenerator[Any, Any]:
    for chunk in answer.chunks or ():
        yield chunk
    await follow_async(_end_stand_in(call, answer, "awaiting"))


def _end_stand_in(call: Call, answer: Answer, mode: str) -> Flow[None]:
    if answer.error is not None:
        raise answer.error
    if answer.was_left_early and call.session.answers is not None:
        read = len(answer.chunks or ())
        problem = f"the recording has run dry: it has only {read} chunk{'s' * (read != 1)} of {call.name}"
        yield from stop_for_lack(call, problem, mode)
        raise EOFError(problem)
