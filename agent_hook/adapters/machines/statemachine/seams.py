"""Where the hook enters the library: its engines. A listener would be pickled with the machine, and miss refusals."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.base import BaseEngine, EventQueue, _running_engine
from statemachine.engines.sync import SyncEngine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.census import find, watch
from agent_hook.adapters.machines.delivery import Delivery, current_delivery
from agent_hook.adapters.machines.lock import current_injection
from agent_hook.adapters.machines.payloads import Payload
from agent_hook.adapters.machines.statemachine.machine import INITIAL, WatchedMachine
from agent_hook.adapters.machines.statemachine.topology import ERROR, own_event
from agent_hook.replay.flow import follow
from agent_hook.shield import shielded


def _watch(engine: Any) -> WatchedMachine | None:
    return watch(WatchedMachine, engine.sm, engine.sm)


def _find(engine: Any) -> WatchedMachine | None:
    return find(WatchedMachine, engine.sm, engine.sm)


@contextlib.contextmanager
def _delivering(engine: Any, trigger: Any) -> Iterator[None]:
    watched = _find(engine)
    if watched is None or own_event(trigger.event):
        yield
        return
    with Delivery(watched, trigger.event.id, Payload(trigger.args, trigger.kwargs)) as delivery:
        yield
    if delivery.injection is not None and not delivery.is_taken:
        engine.internal_queue.clear()  # The error of a guard would move the machine, though the event was refused.


@shielded
def _note_put(watched: WatchedMachine, trigger: Any) -> None:
    if not watched.engine.running and not own_event(trigger.event):
        watched.turn_away(trigger.event.id, Payload(trigger.args, trigger.kwargs))
    elif trigger.event == ERROR and trigger.event.internal:
        step, delivery, error = watched.current_step(), current_delivery.get(), trigger.kwargs.get("error")
        if step is not None:
            step.caught = step.caught or error
        if delivery is not None and delivery.watched is watched:
            delivery.error = delivery.error or error


def follow_engines() -> None:
    def watching(original: Any) -> Callable[..., Any]:
        def start(engine: Any, /, **kwargs: Any) -> Any:
            _watch(engine)
            return original(engine, **kwargs)

        return start

    patch(SyncEngine, "start")(watching)
    patch(AsyncEngine, "start")(watching)

    @patch(BaseEngine, "stop")
    def _(original: Any) -> Callable[..., Any]:
        def stop(engine: Any) -> None:
            original(engine)
            if watched := _find(engine):
                watched.retire()

        return stop

    @patch(BaseEngine, "_prepare_entry_states")
    def _(original: Any) -> Callable[..., Any]:
        def prepare_entry_states(engine: Any, *args: Any) -> Any:
            plan = original(engine, *args)
            if watched := _find(engine):
                watched.arriving = shielded(lambda: [state.value for state in plan[-1]])() or []
            return plan

        return prepare_entry_states

    @patch(BaseEngine, "_add_state_to_configuration")
    def _(original: Any) -> Callable[..., Any]:
        def add_state(engine: Any, target: Any) -> None:
            original(engine, target)
            watched = _find(engine)
            if watched is not None and watched.arriving:  # All at once, and before the first `on_enter`.
                values, watched.arriving = watched.arriving, []
                watched.arrive(values if len(values) > 1 else values[0], watched.current_step())

        return add_state

    @patch(EventQueue, "pop_due")
    def _(original: Any) -> Callable[..., Any]:
        def pop_due(queue: Any, now: float) -> Any:
            due, injection = original(queue, now), current_injection.get()
            watched = injection.watched if injection else None
            # Only delayed events are left, and the program's must not wait behind those.
            if (
                due is None
                and injection
                and isinstance(watched, WatchedMachine)
                and queue is watched.engine.external_queue
            ):
                watched.lock.give_way(injection)
            return due

        return pop_due


def follow_sync_engine() -> None:
    @patch(SyncEngine, "put")
    def _(original: Any) -> Callable[..., Any]:
        def put(engine: Any, trigger_data: Any, internal: bool = False) -> Any:
            watched = _watch(engine)
            if watched is None:
                return original(engine, trigger_data, internal)
            follow(watched.admission())
            try:
                _note_put(watched, trigger_data)
                return original(engine, trigger_data, internal)
            finally:
                watched.lock.release()

        return put

    @patch(SyncEngine, "processing_loop")
    def _(original: Any) -> Callable[..., Any]:
        def processing_loop(engine: Any) -> Any:
            watched = _find(engine)
            with watched.working() if watched and watched.has_work() else contextlib.nullcontext():
                return original(engine)

        return processing_loop

    @patch(SyncEngine, "_take_external_event")
    def _(original: Any) -> Callable[..., Any]:
        def take_event(engine: Any, trigger: Any) -> Any:
            with _delivering(engine, trigger):
                return original(engine, trigger)

        return take_event

    @patch(SyncEngine, "microstep")
    def _(original: Any) -> Callable[..., Any]:
        def microstep(engine: Any, transitions: Any, trigger: Any) -> Any:
            watched = _find(engine)
            step = watched.step_for(transitions, trigger) if watched else None
            if watched is None or step is None:
                return original(engine, transitions, trigger)

            def invoke() -> Any:
                watched.pass_edits(step, trigger)
                return original(engine, transitions, trigger)

            return step.run(invoke)

        return microstep

    @patch(SyncEngine, "_enter_states")
    def _(original: Any) -> Callable[..., Any]:
        def enter_states(engine: Any, transitions: Any, trigger: Any, *args: Any) -> Any:
            watched = _find(engine)
            if watched is None or not watched.enters_with_callbacks(trigger):
                return original(engine, transitions, trigger, *args)
            with watched.working():
                step = watched.first_step(trigger)
                if step is None:
                    return original(engine, transitions, trigger, *args)

                def invoke() -> None:
                    watched.pass_edits(step, trigger)
                    original(engine, transitions, trigger, *args)

                return step.run(invoke)

        return enter_states


def follow_async_engine() -> None:
    @patch(AsyncEngine, "put")
    def _(original: Any) -> Callable[..., Any]:
        def put(engine: Any, trigger_data: Any, internal: bool = False) -> Any:
            watched = _watch(engine)
            if watched is None:
                return original(engine, trigger_data, internal)
            with watched.lock.mutex:
                if not _must_wait(watched, trigger_data):
                    _note_put(watched, trigger_data)
                    return original(engine, trigger_data, internal)
                # In the queue it would be failed together with an injected event, and this function cannot await.
                if _running_engine.get() is None and (loop := asyncio._get_running_loop()) is not None:
                    trigger_data.future = loop.create_future()
                watched.postponed.append(trigger_data)
                return None

        return put

    @patch(AsyncEngine, "processing_loop")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def processing_loop(engine: Any, caller_future: Any = None) -> Any:
            watched = _find(engine)
            if watched is None or not (watched.postponed or watched.has_work()):
                return await original(engine, caller_future)
            async with watched.working_async():
                while watched.postponed and not watched.lock.is_injecting:
                    trigger = watched.postponed.pop(0)
                    _note_put(watched, trigger)
                    engine.external_queue.put(trigger)
                return await original(engine, caller_future)

        return processing_loop

    @patch(AsyncEngine, "_take_external_event")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def take_event(engine: Any, trigger: Any) -> Any:
            with _delivering(engine, trigger):
                return await original(engine, trigger)

        return take_event

    @patch(AsyncEngine, "microstep")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def microstep(engine: Any, transitions: Any, trigger: Any) -> Any:
            watched = _find(engine)
            step = watched.step_for(transitions, trigger) if watched else None
            if watched is None or step is None:
                return await original(engine, transitions, trigger)

            async def invoke() -> Any:
                watched.pass_edits(step, trigger)
                return await original(engine, transitions, trigger)

            return await step.run_async(invoke)

        return microstep

    @patch(AsyncEngine, "_enter_states")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def enter_states(engine: Any, transitions: Any, trigger: Any, *args: Any) -> Any:
            watched = _find(engine)
            step = watched.first_step(trigger) if watched and watched.enters_with_callbacks(trigger) else None
            if watched is None or step is None:
                return await original(engine, transitions, trigger, *args)

            async def invoke() -> None:
                watched.pass_edits(step, trigger)
                await original(engine, transitions, trigger, *args)

            return await step.run_async(invoke)

        return enter_states


def _must_wait(watched: WatchedMachine, trigger: Any) -> bool:
    if trigger.event == INITIAL or not watched.engine.running:
        return False
    may_be_overtaken = watched.session.answers is not None and watched.lock.is_free  # By a recorded `send`.
    return may_be_overtaken or watched.lock.shuts_out_caller()
