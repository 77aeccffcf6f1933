"""A queue that any thread fills, and one thread, asyncio task or trio task waits on.

It also serves `wait_for_event` with the hook off, so it uses the standard library alone.
"""

import collections
import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from agent_hook.unguarded import off_the_loop

T = TypeVar("T")
_SIGNAL_CHECK_SECONDS = 0.2


def current_task() -> Any:
    """The asyncio or trio task that is running on this thread, or None."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is not None and hasattr(asyncio, "current_task") and asyncio._get_running_loop() is not None:
        return asyncio.current_task()
    lowlevel = sys.modules.get("trio.lowlevel")
    if lowlevel is not None and hasattr(lowlevel, "current_task"):
        with contextlib.suppress(RuntimeError):
            return lowlevel.current_task()
    return None


def _cancellations() -> int:
    return getattr(current_task(), "cancelling", int)()


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


class Mailbox(Generic[T]):
    def __init__(self) -> None:
        self._letters: collections.deque[T] = collections.deque()
        self._wake: Callable[[], object] = lambda: None
        self.is_abandoned: Callable[[], bool] = lambda: False
        """Whether the waiter's loop was closed under it, so that it can never wake."""
        # Counted now: Ctrl-C can come as soon as a hold shows, which is before its first `get`.
        self._cancelled_before = _cancellations()

    def put(self, letter: T) -> None:
        self._letters.append(letter)
        with contextlib.suppress(RuntimeError):  # The waiter's loop has closed.
            self._wake()

    def unread(self) -> list[T]:
        return list(self._letters.copy())

    def take(self) -> T | None:
        return self._letters.popleft() if self._letters else None

    def get(self, deadline: float = math.inf) -> T | None:
        """None when the deadline passed."""
        arrived = threading.Event()
        self._wake = arrived.set
        while not self._letters and (left := deadline - time.monotonic()) > 0:
            with off_the_loop():
                arrived.wait(min(left, _SIGNAL_CHECK_SECONDS))
            arrived.clear()
            # `asyncio.run` turns Ctrl-C into a cancellation, which a blocked loop would never deliver.
            if _cancellations() > self._cancelled_before:
                raise sys.modules["asyncio"].CancelledError
        return self.take()

    async def get_async(self, deadline: float = math.inf, nap: float = _SIGNAL_CHECK_SECONDS) -> T | None:
        """Naps are short: a notebook's interrupt only queues a callback, which a sleeping loop would not run."""
        if current_task() is None:  # The coroutine is driven by hand, or by a loop that cannot be woken from here.
            return self.get(deadline)
        under_trio = type(current_task()).__module__.startswith("trio")
        while not self._letters:  # The other tasks get a turn even if the deadline has passed, as on a busy machine.
            left = max(0.0, deadline - time.monotonic())
            await (self._sleep_in_trio(left) if under_trio else self._sleep_in_asyncio(min(left, nap)))
            if time.monotonic() >= deadline:
                break
        return self.take()

    async def _sleep_in_asyncio(self, seconds: float) -> None:
        import asyncio

        arrived, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake, self.is_abandoned = lambda: loop.call_soon_threadsafe(arrived.set), loop.is_closed
        timer = loop.call_later(seconds, arrived.set)
        try:
            if not self._letters:
                await arrived.wait()
        finally:
            timer.cancel()

    async def _sleep_in_trio(self, seconds: float) -> None:
        trio = sys.modules["trio"]
        arrived, token = trio.Event(), trio.lowlevel.current_trio_token()
        self._wake = lambda: token.run_sync_soon(arrived.set)
        if not self._letters:
            with trio.move_on_after(seconds):
                await arrived.wait()
