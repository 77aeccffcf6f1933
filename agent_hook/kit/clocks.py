"""Time limits whose clocks stop while a call inside them is held.

A framework keeps its own limit and its own error. The adapter only gives the file that enforces the limit one of the
two modules below, with `Adapter.replace`, in place of the standard one.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar

from agent_hook.kit.calls import current
from agent_hook.kit.handles import Handle

T = TypeVar("T")
_TICK_SECONDS = 0.05


@contextlib.contextmanager
def counting_holds(call: Handle | None, credit: Callable[[float], object]) -> Iterator[None]:
    """On an event loop, gives `credit` each short stretch of seconds for which something in the call was held."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def tick(since: float, was_held: bool) -> None:
        nonlocal timer
        now, is_held = loop.time(), call is not None and call.is_waiting
        if was_held or is_held:
            credit(now - since)
        timer = loop.call_later(_TICK_SECONDS, tick, now, is_held)

    timer = loop.call_later(_TICK_SECONDS, tick, loop.time(), False)
    try:
        yield
    finally:
        timer.cancel()


@contextlib.asynccontextmanager
async def _timeout(delay: float | None) -> AsyncIterator[asyncio.Timeout]:
    def postpone(seconds: float) -> None:
        if (deadline := limit.when()) is not None and not limit.expired():
            limit.reschedule(deadline + seconds)

    async with asyncio.timeout(delay) as limit:
        with counting_holds(current(), postpone):
            yield limit


async def _wait_for(work: Awaitable[T], timeout: float | None) -> T:
    if current() is None:
        return await asyncio.wait_for(work, timeout)
    async with _timeout(timeout):
        return await work


class _Pool(concurrent.futures.ThreadPoolExecutor):
    def submit(self, work: Callable[..., T], /, *args: Any, **options: Any) -> concurrent.futures.Future[T]:
        future = super().submit(work, *args, **options)
        future.result = functools.partial(_result, future, current())  # type: ignore[method-assign]
        return future


def _result(future: concurrent.futures.Future[T], call: Handle | None, timeout: float | None = None) -> T:
    while call is not None and timeout is not None and timeout > 0 and not future.done():
        since, was_held = time.monotonic(), call.is_waiting
        concurrent.futures.wait([future], min(timeout, _TICK_SECONDS))
        if not (was_held or call.is_waiting):
            timeout -= time.monotonic() - since
    return concurrent.futures.Future.result(future, timeout)


class _Overriding:
    def __init__(self, module: ModuleType, **overrides: object) -> None:
        vars(self).update(overrides, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


ASYNCIO = _Overriding(asyncio, timeout=_timeout, wait_for=_wait_for)
CONCURRENT = _Overriding(concurrent, futures=_Overriding(concurrent.futures, ThreadPoolExecutor=_Pool))
