"""Stops the clock of a node's `timeout=` while anything inside the node is held."""

import asyncio
from typing import Any

from agent_hook.adapters.langgraph.nodes import WatchedTask, current_task
from agent_hook.adapters.langgraph.seams import adapter

_LONGEST_TICK_SECONDS = 0.05
_RETRY = "langgraph.pregel._retry"
_SCOPE = f"{_RETRY}:_TimedAttemptScope"
_IF_LOST: dict[str, Any] = {
    "without": "stop a node's timeout during a hold",
    "loses": ("timeout",),
    "still_holds": True,
}


@adapter.patch(_RETRY, "_run_timeout_watchdog", **_IF_LOST)
def _pause_run_timeout(original: Any) -> Any:
    async def watchdog(seconds: float, *args: Any, **options: Any) -> None:
        watched, clock = current_task.get(), asyncio.get_running_loop().time
        if watched is None:
            await original(seconds, *args, **options)
            return
        deadline = clock() + seconds
        while (now := clock()) < deadline:
            was_held, tick = _is_held(watched), _tick(seconds)
            await asyncio.sleep(min(tick, deadline - now))
            if was_held or _is_held(watched):
                deadline += clock() - now
        _note_timeout(watched, seconds)
        await original(0, *args, **options)

    return watchdog


def _pause_idle_timeout(original: Any) -> Any:
    async def wait_for_idle_timeout(scope: Any, seconds: float, *args: Any, **options: Any) -> None:
        watched = current_task.get()

        async def count_holds_as_progress() -> None:
            while watched is not None:
                await asyncio.sleep(_tick(seconds))
                if _is_held(watched):
                    scope.touch()

        counting = asyncio.create_task(count_holds_as_progress())
        try:
            await original(scope, seconds, *args, **options)
        except TimeoutError:
            _note_timeout(watched, seconds)
            raise
        finally:
            counting.cancel()

    return wait_for_idle_timeout


def _tick(seconds: float) -> float:
    return min(_LONGEST_TICK_SECONDS, seconds / 10)


def _is_held(watched: WatchedTask) -> bool:
    return watched.call is not None and watched.call.handle.is_waiting


def _note_timeout(watched: WatchedTask | None, seconds: float) -> None:
    if watched is not None and watched.call is not None:
        watched.call.timed_out_after = seconds


if adapter.require(_SCOPE, "touch", **_IF_LOST):
    adapter.patch(_SCOPE, "wait_for_idle_timeout", **_IF_LOST)(_pause_idle_timeout)
