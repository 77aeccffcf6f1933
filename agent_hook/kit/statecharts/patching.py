"""Lets one patch serve a library's sync machines and its async ones."""

import contextlib
import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

Blocks = Callable[..., Iterable[AbstractContextManager[Any]]]


def within(blocks: Blocks) -> Callable[[Any], Any]:
    """For `Adapter.patch`: the original runs inside each context manager that `blocks` yields for its arguments.

    Around a coroutine function, one that also supports `async with` is entered that way.
    """

    def replace(original: Any) -> Any:
        def function(*args: Any, **kwargs: Any) -> Any:
            with contextlib.ExitStack() as stack:
                for block in blocks(*args, **kwargs):
                    stack.enter_context(block)
                return original(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            async with contextlib.AsyncExitStack() as stack:
                for block in blocks(*args, **kwargs):
                    if isinstance(block, AbstractAsyncContextManager):
                        await stack.enter_async_context(block)
                    else:
                        stack.enter_context(block)
                return await original(*args, **kwargs)

        return coroutine if inspect.iscoroutinefunction(original) else function

    return replace
