"""Where the hook enters the library: its engines. A listener would be pickled with the machine, and miss refusals."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.base import BaseEngine
from statemachine.engines.sync import SyncEngine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.delivery import Delivery, current_delivery
from agent_hook.adapters.machines.payloads import Payload
from agent_hook.adapters.machines.registry import find, watch
from agent_hook.adapters.machines.statemachine.machine import WatchedMachine
from agent_hook.adapters.machines.statemachine.topology import ERROR, own_event
from agent_hook.shield import shielded


def watch_engine(engine: Any) -> WatchedMachine | None:
    return watch(WatchedMachine, engine.sm, engine.sm)


def find_engine(engine: Any) -> WatchedMachine | None:
    return find(WatchedMachine, engine.sm, engine.sm)


@contextlib.contextmanager
def delivering(engine: Any, trigger: Any) -> Iterator[None]:
    watched = find_engine(engine)
    if watched is None or own_event(trigger.event):
        yield
        return
    with Delivery(watched, trigger.event.id, Payload(trigger.args, trigger.kwargs)) as delivery:
        yield
    if delivery.injection is not None and not delivery.is_taken:
        engine.internal_queue.clear()  # The error of a guard would move the machine, though the event was refused.


@shielded
def note_put(watched: WatchedMachine, trigger: Any) -> None:
    if not watched.engine.running and not own_event(trigger.event):
        watched.turn_away(trigger.event.id, Payload(trigger.args, trigger.kwargs))
    elif trigger.event == ERROR and trigger.event.internal:
        step, delivery, error = watched.current_step(), current_delivery.get(), trigger.kwargs.get("error")
        if step is not None:
            step.caught = step.caught or error
        if delivery is not None and delivery.watched is watched:
            delivery.error = delivery.error or error


def install() -> None:
    def watching(original: Any) -> Callable[..., Any]:
        def start(engine: Any, /, *rest: Any, **kwargs: Any) -> Any:
            watch_engine(engine)
            return original(engine, *rest, **kwargs)

        return start

    patch(SyncEngine, "start")(watching)
    patch(AsyncEngine, "start")(watching)

    @patch(BaseEngine, "stop")
    def _(original: Any) -> Callable[..., Any]:
        def stop(engine: Any, *rest: Any, **options: Any) -> None:
            original(engine, *rest, **options)
            if watched := find_engine(engine):
                watched.retire()

        return stop

    @patch(BaseEngine, "_prepare_entry_states")
    def _(original: Any) -> Callable[..., Any]:
        def prepare_entry_states(engine: Any, *args: Any, **options: Any) -> Any:
            plan = original(engine, *args, **options)
            if watched := find_engine(engine):
                watched.arriving = shielded(lambda: [state.value for state in plan[-1]])() or []
            return plan

        return prepare_entry_states

    @patch(BaseEngine, "_add_state_to_configuration")
    def _(original: Any) -> Callable[..., Any]:
        def add_state(engine: Any, target: Any, *rest: Any, **options: Any) -> None:
            original(engine, target, *rest, **options)
            watched = find_engine(engine)
            if watched is not None and watched.arriving:  # All at once, and before the first `on_enter`.
                values, watched.arriving = watched.arriving, []
                watched.arrive(values if len(values) > 1 else values[0], watched.current_step())

        return add_state
