"""Keeps an injected event and the program's triggers apart. The program's own may overlap, as without the hook."""

import asyncio
import threading
from concurrent.futures import Future
from typing import Protocol

from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.position import current_call
from agent_hook.protocol.nesting import outwards


class Busy(Exception):
    """The machine is at work, so the injection has to try again. It is raised only in an injection."""


class Exclusive(Protocol):
    """An injection, as the lock sees it."""

    lock: "TriggerLock"
    has_begun: bool
    steps: set[Call]

    def begin(self) -> None: ...


class _Release:
    """The end of one injection's turn, for threads and tasks to wait for."""

    def __init__(self) -> None:
        self.future: Future[None] = Future()
        self.future.set_running_or_notify_cancel()  # So that a cancelled waiter cannot cancel it for the others.

    def wait(self) -> None:
        self.future.result()

    async def wait_async(self) -> None:
        await asyncio.wrap_future(self.future)


class TriggerLock:
    """One for each machine, since its models share its queue. `caller` is the injection that the running code is in."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        """Guards the hook's own records of the machine. No callback or guard runs under it."""
        self._triggers = 0
        self._holder: Exclusive | None = None
        self._release: _Release | None = None

    @property
    def is_free(self) -> bool:
        return not self._triggers and self._holder is None

    @property
    def is_injecting(self) -> bool:
        return self._holder is not None

    def shuts_out(self, caller: Exclusive | None) -> bool:
        """What the injected transition itself triggers gets through, also from a thread that it started."""
        if self._holder is None or caller is self._holder:
            return False
        return not any(call in self._holder.steps for call in outwards(current_call.get()))

    def acquire(self, caller: Exclusive | None) -> Flow[None]:
        """The program's triggers share the lock. The first trigger of an injection takes it alone, or raises `Busy`."""
        while True:
            with self.mutex:
                if caller is not None and caller.lock is self and not caller.has_begun:
                    if not self.is_free:
                        raise Busy
                    caller.begin()
                    self._holder, self._release = caller, _Release()
                release = self._release
                if release is None or not self.shuts_out(caller):
                    self._triggers += 1
                    return
            yield release

    def acquire_at_once(self) -> None:
        """For a trigger that an exception is ending, and that will `release` on its way out."""
        with self.mutex:
            self._triggers += 1

    def release(self) -> None:
        with self.mutex:
            self._triggers -= 1

    def give_way(self, injection: Exclusive) -> None:
        """Ends that injection's turn, which lets the program's waiting triggers go on."""
        with self.mutex:
            if self._holder is injection and self._release is not None:
                self._release.future.set_result(None)
                self._holder = self._release = None
