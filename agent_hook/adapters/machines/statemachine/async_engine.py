"""The engine of a machine that has an async callback."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.base import _running_engine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.statemachine.machine import INITIAL, WatchedMachine
from agent_hook.adapters.machines.statemachine.seams import delivering, find_engine, note_put, watch_engine
from agent_hook.engine.flow import follow_async


def install() -> None:
    @patch(AsyncEngine, "put")
    def _(original: Any) -> Callable[..., Any]:
        def put(engine: Any, trigger_data: Any, internal: bool = False, *rest: Any, **options: Any) -> Any:
            watched = watch_engine(engine)
            if watched is None:
                return original(engine, trigger_data, internal, *rest, **options)
            with watched.lock.mutex:
                if not _must_wait(watched, trigger_data):
                    note_put(watched, trigger_data)
                    return original(engine, trigger_data, internal, *rest, **options)
                # In the queue it would be failed together with an injected event, and this function cannot await.
                if _running_engine.get() is None and (loop := asyncio._get_running_loop()) is not None:
                    trigger_data.future = loop.create_future()
                watched.postponed.append(trigger_data)
                return None

        return put

    @patch(AsyncEngine, "processing_loop")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def processing_loop(engine: Any, caller_future: Any = None, *rest: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            if watched is None or not (watched.postponed or watched.has_work()):
                return await original(engine, caller_future, *rest, **options)
            async with watched.working_async():
                while watched.postponed and not watched.lock.is_injecting:
                    trigger = watched.postponed.pop(0)
                    note_put(watched, trigger)
                    engine.external_queue.put(trigger)
                return await original(engine, caller_future, *rest, **options)

        return processing_loop

    @patch(AsyncEngine, "_take_due_external_event")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def take_due_event(engine: Any, first_result: Any, *args: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            if watched is not None and await follow_async(watched.wait_for_timer()):
                return True, first_result
            return await original(engine, first_result, *args, **options)

        return take_due_event

    @patch(AsyncEngine, "_take_external_event")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def take_event(engine: Any, trigger: Any, *rest: Any, **options: Any) -> Any:
            with delivering(engine, trigger):
                return await original(engine, trigger, *rest, **options)

        return take_event

    @patch(AsyncEngine, "microstep")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def microstep(engine: Any, transitions: Any, trigger: Any, *rest: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            step = watched.step_for(transitions, trigger) if watched else None
            if watched is None or step is None:
                return await original(engine, transitions, trigger, *rest, **options)

            async def invoke() -> Any:
                watched.pass_edits(step, trigger)
                return await original(engine, transitions, trigger, *rest, **options)

            return await step.run_async(invoke)

        return microstep

    @patch(AsyncEngine, "_enter_states")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def enter_states(engine: Any, transitions: Any, trigger: Any, *args: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            step = watched.first_step(trigger) if watched and watched.enters_with_callbacks(trigger) else None
            if watched is None or step is None:
                return await original(engine, transitions, trigger, *args, **options)

            async def invoke() -> None:
                watched.pass_edits(step, trigger)
                await original(engine, transitions, trigger, *args, **options)

            return await step.run_async(invoke)

        return enter_states


def _must_wait(watched: WatchedMachine, trigger: Any) -> bool:
    if trigger.event == INITIAL or not watched.engine.running:
        return False
    may_be_overtaken = watched.session.answers is not None and watched.lock.is_free  # By a recorded `send`.
    return may_be_overtaken or watched.lock.shuts_out_caller()
