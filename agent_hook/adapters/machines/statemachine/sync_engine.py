"""The engine of a machine whose callbacks are all plain functions."""

import contextlib
from collections.abc import Callable
from typing import Any

from statemachine.engines.sync import SyncEngine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.statemachine.seams import delivering, find_engine, note_put, watch_engine
from agent_hook.engine.flow import follow


def install() -> None:
    @patch(SyncEngine, "put")
    def _(original: Any) -> Callable[..., Any]:
        def put(engine: Any, trigger_data: Any, internal: bool = False, *rest: Any, **options: Any) -> Any:
            watched = watch_engine(engine)
            if watched is None:
                return original(engine, trigger_data, internal, *rest, **options)
            follow(watched.admission())
            try:
                note_put(watched, trigger_data)
                return original(engine, trigger_data, internal, *rest, **options)
            finally:
                watched.lock.release()

        return put

    @patch(SyncEngine, "processing_loop")
    def _(original: Any) -> Callable[..., Any]:
        def processing_loop(engine: Any, *rest: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            with watched.working() if watched and watched.has_work() else contextlib.nullcontext():
                return original(engine, *rest, **options)

        return processing_loop

    @patch(SyncEngine, "_take_due_external_event")
    def _(original: Any) -> Callable[..., Any]:
        def take_due_event(engine: Any, first_result: Any, *rest: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            if watched is not None and follow(watched.wait_for_timer()):
                return True, first_result
            return original(engine, first_result, *rest, **options)

        return take_due_event

    @patch(SyncEngine, "_take_external_event")
    def _(original: Any) -> Callable[..., Any]:
        def take_event(engine: Any, trigger: Any, *rest: Any, **options: Any) -> Any:
            with delivering(engine, trigger):
                return original(engine, trigger, *rest, **options)

        return take_event

    @patch(SyncEngine, "microstep")
    def _(original: Any) -> Callable[..., Any]:
        def microstep(engine: Any, transitions: Any, trigger: Any, *rest: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            step = watched.step_for(transitions, trigger) if watched else None
            if watched is None or step is None:
                return original(engine, transitions, trigger, *rest, **options)

            def invoke() -> Any:
                watched.pass_edits(step, trigger)
                return original(engine, transitions, trigger, *rest, **options)

            return step.run(invoke)

        return microstep

    @patch(SyncEngine, "_enter_states")
    def _(original: Any) -> Callable[..., Any]:
        def enter_states(engine: Any, transitions: Any, trigger: Any, *args: Any, **options: Any) -> Any:
            watched = find_engine(engine)
            if watched is None or not watched.enters_with_callbacks(trigger):
                return original(engine, transitions, trigger, *args, **options)
            with watched.working():
                step = watched.first_step(trigger)
                if step is None:
                    return original(engine, transitions, trigger, *args, **options)

                def invoke() -> None:
                    watched.pass_edits(step, trigger)
                    original(engine, transitions, trigger, *args, **options)

                return step.run(invoke)

        return enter_states
