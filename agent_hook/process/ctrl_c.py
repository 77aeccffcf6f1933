"""Lets Ctrl-C end a program whose holds it would not reach by itself."""

import contextlib
import functools
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

from agent_hook.control.gate import Gate
from agent_hook.control.mailbox import current_task
from agent_hook.control.waiting import Waiting
from agent_hook.engine import hosting
from agent_hook.shield import fails_open

_LOOK_SECONDS = 0.1


@fails_open
def _abort_holds_after(error: BaseException | None) -> None:
    if isinstance(error, KeyboardInterrupt) and (session := hosting.started):
        session.gate.abort_held_runs("Ctrl-C")


@functools.cache
@fails_open
def end_held_threads_too() -> None:
    """Ctrl-C reaches the main thread only, which then waits for the held ones: in a pool's exit, or Python's."""
    shutdown = ThreadPoolExecutor.shutdown

    @functools.wraps(shutdown)
    def shutdown_after_interrupt(*args: Any, **kwargs: Any) -> None:
        _abort_holds_after(sys.exception())
        shutdown(*args, **kwargs)

    ThreadPoolExecutor.shutdown = shutdown_after_interrupt  # type: ignore[method-assign]
    threading._register_atexit(lambda: _abort_holds_after(getattr(sys, "last_value", None)))  # type: ignore[attr-defined]


@contextlib.contextmanager
def ends(gate: Gate, waiting: Waiting) -> Iterator[None]:
    """A server takes the signal itself, and would then wait for a held request, or for a loop that a hold blocks."""
    # The program's own `wait_for_event` is left as it is without the hook.
    watch = _start_watch(gate, waiting) if waiting.hold.kind == "hold" or "continue" in waiting.hold.allows else None
    try:
        yield
    finally:
        if watch is not None:
            watch.stop()


@fails_open
def _start_watch(gate: Gate, waiting: Waiting) -> "_Watch | None":
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or handler is signal.default_int_handler:
        return None
    # Only the main thread can listen in. From the others, uvicorn at least can be asked what it has heard.
    heard = getattr(getattr(handler, "__self__", None), "_captured_signals", None)
    if heard is not None:
        return _Watch(gate, waiting, heard)
    if waiting.blocks_loop and threading.current_thread() is threading.main_thread():
        return _Listener(gate, waiting, handler)
    return None


class _Watch:
    """Aborts from a thread, since a signal handler may have interrupted the holder of any lock."""

    def __init__(self, gate: Gate, waiting: Waiting, heard: list[int]) -> None:
        self._gate, self._waiting = gate, waiting
        self._heard = heard
        self._is_over = threading.Event()
        threading.Thread(target=self._watch, name="agdbg-ctrl-c", daemon=True).start()

    @fails_open
    def _watch(self) -> None:
        gate = self._gate
        while not self._is_over.wait(_LOOK_SECONDS):
            if signal.SIGINT in self._heard:
                with gate.lock:
                    if held := gate.control.holds.get(self._waiting.hold.id):
                        gate.abort(held.stop.run_frame, "Ctrl-C")
                    gate.abort_held_runs("Ctrl-C")
                return

    def stop(self) -> None:
        self._is_over.set()


class _Listener(_Watch):
    """Stands before the program's own handler, which still gets the signal."""

    def __init__(self, gate: Gate, waiting: Waiting, handler: Any) -> None:
        super().__init__(gate, waiting, [])
        self._handler = handler
        self._task = current_task()
        signal.signal(signal.SIGINT, self._hear)

    def _hear(self, number: int, frame: FrameType | None) -> None:
        self._handler(number, frame)
        if not getattr(self._task, "cancelling", int)():  # `asyncio.run`'s way, which ends the hold by itself.
            self._heard.append(number)

    @fails_open
    def stop(self) -> None:
        super().stop()
        if signal.getsignal(signal.SIGINT) == self._hear:
            signal.signal(signal.SIGINT, self._handler)
