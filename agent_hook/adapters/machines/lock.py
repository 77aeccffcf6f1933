"""Keeps an injected event and the program's triggers apart. The program's own may overlap, as without the hook."""

import asyncio
import threading
from collections.abc import Generator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TYPE_CHECKING

from agent_hook.engine.position import current_call
from agent_hook.protocol.nesting import outwards

if TYPE_CHECKING:
    from agent_hook.adapters.machines.injection import Injection

current_injection: ContextVar["Injection | None"] = ContextVar("agdbg_injection", default=None)


class Busy(Exception):
    """The machine is at work, so the injection has to try again. It is raised only in an injection."""


class Release:
    """The end of one injection's turn, for threads and tasks to wait for."""

    def __init__(self) -> None:
        self.future: Future[None] = Future()
        self.future.set_running_or_notify_cancel()  # So that a cancelled waiter cannot cancel it for the others.

    def wait(self) -> None:
        self.future.result()

    async def wait_async(self) -> None:
        await asyncio.wrap_future(self.future)


class TriggerLock:
    """One for each machine, since its models share its queue."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        """Guards the hook's own records of the machine. No callback or guard runs under it."""
        self._triggers = 0
        self._holder: Injection | None = None
        self._release: Release | None = None

    @property
    def is_free(self) -> bool:
        return not self._triggers and self._holder is None

    @property
    def is_injecting(self) -> bool:
        return self._holder is not None

    def shuts_out_caller(self) -> bool:
        """What the injected transition itself triggers gets through, also from a thread that it started."""
        if self._holder is None or current_injection.get() is self._holder:
            return False
        return not any(call in self._holder.steps for call in outwards(current_call.get()))

    def acquire(self) -> Generator[Release, None, None]:
        """Shared for the program. The first trigger of an injection takes it alone, or raises `Busy`."""
        injection = current_injection.get()
        while True:
            with self.mutex:
                if injection is not None and injection.watched.lock is self and not injection.has_begun:
                    if not self.is_free:
                        raise Busy
                    injection.begin()
                    self._holder, self._release = injection, Release()
                release = self._release
                if release is None or not self.shuts_out_caller():
                    self._triggers += 1
                    return
            yield release

    def barge(self) -> None:
        """For a trigger that an exception is ending, and that will `release` on its way out."""
        with self.mutex:
            self._triggers += 1

    def release(self) -> None:
        with self.mutex:
            self._triggers -= 1

    def give_way(self, injection: "Injection") -> None:
        with self.mutex:
            if self._holder is injection and self._release is not None:
                self._release.future.set_result(None)
                self._holder = self._release = None
