"""Holds on the threads of a pool.

LangGraph's executor waits for its nodes, held or not, even after Ctrl-C. And a loop's own pool has only a few threads.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph.invocation import current_invocation
from agent_hook.adapters.langgraph.seams import ABILITIES, internal
from agent_hook.control.mailbox import current_task
from agent_hook.process import switch
from agent_hook.shield import fails_open


def install() -> None:
    if ABILITIES.require(
        internal("_executor"), "BackgroundExecutor", without="end parallel holds on one Ctrl-C", still_holds=True
    ):
        patch(internal("_executor").BackgroundExecutor, "__exit__")(_watch_exit)


def _watch_exit(original: Any) -> Any:
    def leave(pool: Any, cls: Any, error: BaseException | None, traceback: Any) -> Any:
        if isinstance(error, KeyboardInterrupt):
            _abort_held_runs()
        return original(pool, cls, error, traceback)

    return leave


@fails_open
def _abort_held_runs() -> None:
    if session := switch.started_session():
        gate, invocation = session.gate, current_invocation.get()
        gate.abort_held_runs("Ctrl-C")
        with gate.lock:  # And its interrupts, which are idle rather than held.
            waiting = {frame for held in gate.control.holds.values() for frame in held.stop.frame.lineage()}
            if invocation is not None and invocation.run.frame in waiting:
                gate.abort(invocation.run.frame, "Ctrl-C")


def _own_pool() -> Any:
    match getattr(threading.current_thread(), "_args", None):
        case (weakref.ref() as reference, *_) if isinstance(pool := reference(), ThreadPoolExecutor):
            return pool
    return None


def can_spare_this_thread() -> bool:
    return current_task() is None and _own_pool() is not None


@contextlib.contextmanager
def sparing_this_thread() -> Iterator[None]:
    """Its pool may have one more meanwhile, or a few open approvals would stop every sync node of a server."""
    pool = _own_pool()
    if pool is None:
        yield
        return
    with pool._shutdown_lock:
        pool._max_workers += 1
        if not pool._shutdown and not pool._work_queue.empty():
            pool._adjust_thread_count()
    try:
        yield
    finally:
        with pool._shutdown_lock:
            pool._max_workers -= 1
