"""The wrappers behind `Adapter.wrap`: one for each kind of function."""

import contextlib
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from agent_hook.engine import specs
from agent_hook.engine.specs import Spec
from agent_hook.kit.approvals import Approval
from agent_hook.kit.calls import current, is_on, prepare
from agent_hook.kit.handles import Handle, Invoke, RunHandle
from agent_hook.shield import shielded

Describe = Callable[..., Spec | Approval | None]


def wrapped(original: Any, describe: Describe) -> Any:
    @shielded
    def look(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Handle | Approval | None:
        described = describe(*args, **kwargs) if is_on() else None
        if described is None or isinstance(described, Approval):
            return described
        handle = prepare(described)
        if isinstance(handle, RunHandle) and isinstance(described, specs.Run):
            handle.offer_tools(described.tools)
        return handle

    def invoker(handle: Handle, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invoke[Any]:
        def invoke(edited: dict[str, Any]) -> Any:
            if not handle.args_edited:
                return original(*args, **kwargs)
            bound = inspect.signature(original).bind(*args, **kwargs)
            bound.arguments.update(handle.spec.apply(edited) if handle.spec.apply else edited)
            return original(*bound.args, **bound.kwargs)

        return invoke

    def function(*args: Any, **kwargs: Any) -> Any:
        found = look(args, kwargs)
        if isinstance(found, Handle):
            return found.call(invoker(found, args, kwargs))
        [event] = inner.ask(found).wait() if found and (inner := current()) else [None]
        return found.outcome_of(event) if found and event else original(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        found = look(args, kwargs)
        if isinstance(found, Handle):
            return await found.acall(invoker(found, args, kwargs))
        [event] = await inner.ask(found) if found and (inner := current()) else [None]
        return found.outcome_of(event) if found and event else await original(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        found = look(args, kwargs)
        source = found.stream(invoker(found, args, kwargs)) if isinstance(found, Handle) else original(*args, **kwargs)
        return (yield from source)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        found = look(args, kwargs)
        source = found.astream(invoker(found, args, kwargs)) if isinstance(found, Handle) else original(*args, **kwargs)
        async with contextlib.aclosing(source):
            async for chunk in source:
                yield chunk

    if inspect.isasyncgenfunction(original):
        return async_generator
    if inspect.isgeneratorfunction(original):
        return generator
    return coroutine if inspect.iscoroutinefunction(original) else function
