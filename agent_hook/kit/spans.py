"""Runs and steps that a framework gives as a stream of its own events, which are not worth recording as chunks."""

from collections.abc import AsyncGenerator, Callable
from typing import Any

from agent_hook.kit.handles import Handle
from agent_hook.shield import fails_open

_ONLY_EVENTS = "the framework gives this as a stream of events; change a tool, a reply or the state inside it instead"


async def spanning(
    call: Handle | None, events: AsyncGenerator[Any, None], result_in: Callable[[Any], Any] = lambda event: None
) -> AsyncGenerator[Any, None]:
    """Passes the events on, with the call open around them. Its result is the last that `result_in` finds in one."""
    if call is None:
        try:
            async for event in events:
                yield event
        finally:
            await events.aclose()
        return
    result, read = None, fails_open(result_in)
    call.refuse(_ONLY_EVENTS, "set args", "set result", "return")
    call.begin()
    try:
        try:
            if call.kind != "run":
                await call.before()
            while True:
                with call.inside():
                    event = await anext(events)
                result = result if (found := read(event)) is None else found
                yield event
        finally:
            with call.inside():
                await events.aclose()
    except StopAsyncIteration:
        await call.end_after(result)
    except GeneratorExit:  # Programs commonly stop reading at the final answer.
        call.record_result(result)
        call.end()
        raise
    except BaseException as error:
        if not call.has_ended:
            await call.failed(error)
            call.end(error)
        raise
