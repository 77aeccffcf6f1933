"""Where the hook enters the library's engines. A machine with an async callback has the async one."""

# The library leaves some of its methods without annotations.
# mypy: disable-error-code="no-untyped-call"

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.base import BaseEngine, _running_engine
from statemachine.engines.sync import SyncEngine
from statemachine.event_data import TriggerData
from statemachine.state import State
from statemachine.statemachine import StateChart
from statemachine.transition import Transition

from agent_hook import kit
from agent_hook.adapters.machines.statemachine.adapter import adapter
from agent_hook.adapters.machines.statemachine.machine import INITIAL, WatchedChart, payload_of
from agent_hook.adapters.machines.statemachine.topology import own_event
from agent_hook.kit import statecharts
from agent_hook.kit.statecharts import Library, within

Blocks = Iterator[AbstractContextManager[Any]]
Method = Callable[..., Any]

_WITHOUT = "follow its machines"
_INTERNALS = (
    "put", "processing_loop", "microstep", "_take_external_event", "_enter_states", "_prepare_entry_states",
    "_add_state_to_configuration", "_take_due_external_event", "_run_macrostep",
)  # fmt: skip
if not all(adapter.require(engine, *_INTERNALS, without=_WITHOUT) for engine in (SyncEngine, AsyncEngine)):
    adapter.decline()  # With only some of the patches, the record would be wrong.

library = Library("statemachine", WatchedChart)
patch = functools.partial(adapter.patch, without=_WITHOUT)


def _watch(engine: BaseEngine) -> WatchedChart | None:
    return library.watch(engine.sm, engine.sm)


def _find(engine: BaseEngine) -> WatchedChart | None:
    return library.find(engine.sm, engine.sm)


# A machine's start and end.


@patch(SyncEngine, "start")
@patch(AsyncEngine, "start")
def follow_start(original: Method) -> Method:
    def start(engine: BaseEngine, /, *args: Any, **kwargs: Any) -> object:
        _watch(engine)
        return original(engine, *args, **kwargs)

    return start


@patch(BaseEngine, "stop")
def follow_stop(original: Method) -> Method:
    def stop(engine: BaseEngine, *args: Any, **kwargs: Any) -> None:
        original(engine, *args, **kwargs)
        if watched := _find(engine):
            watched.retire()

    return stop


# Queueing events.


@patch(SyncEngine, "put")
def follow_put(original: Method) -> Method:
    def put(engine: SyncEngine, trigger_data: TriggerData, *args: Any, **kwargs: Any) -> object:
        watched = _watch(engine)
        if watched is None:
            return original(engine, trigger_data, *args, **kwargs)
        with watched.queueing():
            watched.note_put(trigger_data)
            return original(engine, trigger_data, *args, **kwargs)

    return put


@patch(AsyncEngine, "put")
def follow_async_put(original: Method) -> Method:
    def put(engine: AsyncEngine, trigger_data: TriggerData, *args: Any, **kwargs: Any) -> object:
        watched = _watch(engine)
        if watched is None:
            return original(engine, trigger_data, *args, **kwargs)
        with watched.lock.mutex:
            if trigger_data.event == INITIAL or not engine.running or not watched.would_wait():
                watched.note_put(trigger_data)
                return original(engine, trigger_data, *args, **kwargs)
            # This function cannot await its turn, and in the queue the event would fail together with an injected one.
            if _running_engine.get() is None and (loop := asyncio._get_running_loop()) is not None:
                trigger_data.future = loop.create_future()
            watched.postponed.append(trigger_data)
            return None

    return put


# Taking events.


@patch(SyncEngine, "processing_loop")
@patch(AsyncEngine, "processing_loop")
@within
def follow_loop(engine: BaseEngine, *_: object, **__: object) -> Blocks:
    watched = _find(engine)
    if watched is not None and (watched.postponed or watched.has_work()):
        yield watched.working()
        watched.put_postponed()


@patch(SyncEngine, "_take_due_external_event")
def follow_timer(original: Method) -> Method:
    def take_due_event(engine: SyncEngine, first_result: object, *args: Any, **kwargs: Any) -> object:
        watched = _find(engine)
        if watched is not None and kit.follow(watched.wait_for_timer()):
            return True, first_result
        return original(engine, first_result, *args, **kwargs)

    return take_due_event


@patch(AsyncEngine, "_take_due_external_event")
def follow_async_timer(original: Method) -> Callable[..., Awaitable[object]]:
    async def take_due_event(engine: AsyncEngine, first_result: object, *args: Any, **kwargs: Any) -> object:
        watched = _find(engine)
        if watched is not None and await kit.follow_async(watched.wait_for_timer()):
            return True, first_result
        return await original(engine, first_result, *args, **kwargs)

    return take_due_event


@patch(SyncEngine, "_take_external_event")
@patch(AsyncEngine, "_take_external_event")
@within
def follow_event(engine: BaseEngine, trigger: TriggerData, *_: object, **__: object) -> Blocks:
    watched = _find(engine)
    if watched is not None and trigger.event is not None and not own_event(trigger.event):
        yield _delivering(watched, trigger.event.id, trigger)


@contextlib.contextmanager
def _delivering(watched: WatchedChart, event: str, trigger: TriggerData) -> Iterator[None]:
    with watched.delivering(event, payload_of(trigger)) as delivery:
        yield
    if delivery.is_injected and not delivery.is_taken:
        watched.engine.internal_queue.clear()  # A guard's error would move the machine, though the event was refused.


# Transitions.


def _as_step(
    find_step: Callable[[WatchedChart, list[Transition], TriggerData], statecharts.Transition | None],
) -> Callable[[Method], Method]:
    """The engine's method becomes the step that `find_step` makes of its arguments, if it makes one."""

    def replace(original: Method) -> Method:
        is_async = inspect.iscoroutinefunction(original)

        def run(
            engine: BaseEngine, transitions: list[Transition], trigger: TriggerData, *args: Any, **kwargs: Any
        ) -> Any:
            watched = _find(engine)
            step = find_step(watched, transitions, trigger) if watched else None
            if watched is None or step is None:
                return original(engine, transitions, trigger, *args, **kwargs)

            def callbacks() -> Any:
                watched.pass_edits(step, trigger)
                return original(engine, transitions, trigger, *args, **kwargs)

            return step.run_async(callbacks) if is_async else step.run(callbacks)

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await run(*args, **kwargs)

        return run_async if is_async else run

    return replace


@patch(SyncEngine, "microstep")
@patch(AsyncEngine, "microstep")
@_as_step
def follow_transition(
    watched: WatchedChart, transitions: list[Transition], trigger: TriggerData
) -> statecharts.Transition | None:
    watched.check_payload(lambda: watched.callbacks(watched.active, transitions, trigger.event))
    return watched.step_for(transitions, trigger)


@patch(SyncEngine, "_enter_states")
@patch(AsyncEngine, "_enter_states")
@_as_step
def follow_first_entry(
    watched: WatchedChart, transitions: list[Transition], trigger: TriggerData
) -> statecharts.Transition | None:
    return watched.first_step(payload_of(trigger)) if watched.starts_with_callbacks(trigger) else None


@patch(SyncEngine, "_enter_states")
@within
def work_on_first_entry(engine: SyncEngine, _: object, trigger: TriggerData, *__: object, **___: object) -> Blocks:
    """The sync engine enters its first states before its processing loop has begun."""
    watched = _find(engine)
    if watched is not None and watched.starts_with_callbacks(trigger):
        yield watched.working()


@patch(BaseEngine, "_prepare_entry_states")
def follow_plan(original: Method) -> Method:
    def prepare_entry_states(engine: BaseEngine, *args: Any, **kwargs: Any) -> object:
        plan = original(engine, *args, **kwargs)
        if watched := _find(engine):
            watched.arriving = kit.shielded(lambda: [state.value for state in plan[-1]])() or []
        return plan

    return prepare_entry_states


@patch(BaseEngine, "_add_state_to_configuration")
def follow_entry(original: Method) -> Method:
    def add_state(engine: BaseEngine, target: State, *args: Any, **kwargs: Any) -> None:
        original(engine, target, *args, **kwargs)
        watched = _find(engine)
        if watched is not None and watched.arriving:  # The states are recorded together, before the first `on_enter`.
            values, watched.arriving = watched.arriving, []
            watched.arrive(values if len(values) > 1 else values[0], watched.current_step())

    return add_state


library.watch_existing(StateChart)
