"""An instance of a `StateChart` or `StateMachine`."""

# The library leaves some of its methods without annotations.
# mypy: disable-error-code="no-untyped-call"

import inspect
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from statemachine.callbacks import CallbackWrapper, SpecListGrouper
from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.base import _processing_step
from statemachine.engines.sync import SyncEngine
from statemachine.event import BoundEvent
from statemachine.event_data import TriggerData
from statemachine.exceptions import TransitionNotAllowed
from statemachine.statemachine import StateChart
from statemachine.transition import Transition

from agent_hook import kit
from agent_hook.adapters.machines.statemachine.topology import ERROR, chart_of, own_event, state_id, walk_states
from agent_hook.kit import shielded, statecharts
from agent_hook.kit.statecharts import Active, Callbacks, Chart, Link, Payload, Traits, WatchedMachine

INITIAL = "__initial__"
_SUPPLIED = frozenset({
    "event_data", "machine", "event", "model", "transition", "state", "source", "target", "previous_configuration",
    "new_configuration",
})  # fmt: skip


def payload_of(trigger: TriggerData) -> Payload:
    return Payload(trigger.args, trigger.kwargs)


class WatchedChart(WatchedMachine[StateChart[Any]]):
    hidden = frozenset({"model", "history_values", "state_field", "start_configuration_values"})
    refusal_types = (TransitionNotAllowed,)

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.arriving: list[Any] = []
        """The state values that the transition in progress ends in."""
        self.postponed: list[TriggerData] = []
        """The program's events for an async machine, kept out of its queue while an injected one is processed."""
        self._is_loop_paused = False

    def read_traits(self) -> Traits:
        machine = self.machine()
        return Traits(type(machine).__name__, machine.state_field, is_async=isinstance(self.engine, AsyncEngine))

    @property
    def engine(self) -> SyncEngine | AsyncEngine:
        engine: SyncEngine | AsyncEngine = self.machine()._engine
        return engine

    def holder(self) -> Any:
        return self.machine().model

    def owners(self) -> list[Any]:
        is_given = type(self.holder()).__module__ != "statemachine.model"
        return [self.machine(), self.holder()] if is_given else [self.holder(), self.machine()]

    def read_chart(self) -> Chart:
        return chart_of(self.machine())

    def starting_states(self) -> Active:
        active: Active = ()
        for state in self.machine()._get_initial_configuration():
            active = self.chart.move(active, state_id(state))
        return active

    def is_finished(self) -> bool:
        return not self.engine.running or super().is_finished()

    def has_backlog(self) -> bool:
        return any(each.event != INITIAL for each in self._due_events())

    def _due_events(self) -> list[TriggerData]:
        now, queued = time.monotonic(), list(self.engine.external_queue.queue.queue)
        return [each for each in queued if not each.cancelled and each.execution_time <= now]

    def _has_eventless_way(self) -> bool:
        return any(edge.event is None for state in self.chart.around(self.active) for edge in self.chart.leaving(state))

    @shielded
    def has_work(self) -> bool:
        """Whether its processing loop could run any of the program's code. Building a machine runs that loop too."""
        engine = self.engine
        has_events = not (engine.external_queue.is_empty() and engine.internal_queue.is_empty())
        return bool(engine.running and (has_events or self._has_eventless_way() or engine._invoke_manager._pending))

    @shielded
    def _awaits_timer(self) -> bool:
        """Whether only delayed events are left. The loop goes on asking the guard of a transition without an event."""
        return self.engine.running and self._has_only_timers() and not self._has_eventless_way()

    def wait_for_timer(self) -> kit.Flow[bool]:
        """Says whether it waited. The processing loop stays taken, so an injected event is processed beside it."""
        if self._has_only_timers():
            self.let_program_in()  # The program's events must not wait for the timer too.
        if not self._awaits_timer():
            return False
        self._is_loop_paused = True
        try:
            yield from self.rest_while(self._awaits_timer)
        finally:
            self._is_loop_paused = False
        return True

    def _has_only_timers(self) -> bool:
        queue = self.engine.external_queue
        return not queue.is_empty() and any(first.execution_time > time.monotonic() for first in queue.queue.queue[:1])

    @shielded
    def note_put(self, trigger: TriggerData) -> None:
        """A stopped engine drops the event. An error event is how the engine tells of an exception that it caught."""
        event = trigger.event
        if event is not None and not self.engine.running and not own_event(event):
            self.turn_away(event.id, payload_of(trigger))
        elif event is not None and event == ERROR and event.internal:
            self.note_caught(trigger.kwargs.get("error"))

    def put_postponed(self) -> None:
        while self.postponed and not self.lock.is_injecting:
            trigger = self.postponed.pop(0)
            self.note_put(trigger)
            self.engine.external_queue.put(trigger)

    def trigger(self, event: str, payload: Payload) -> Any:
        """It does not use `send`, which would take `delay` and the like out of the payload."""
        engine, machine = self.engine, self.machine()
        trigger = BoundEvent(id=event, _sm=machine).build_trigger(*payload.args, machine=machine)
        trigger.kwargs = {name: value for name, value in payload.kwargs.items() if name not in _SUPPLIED}
        if isinstance(engine, AsyncEngine):
            return self._trigger_async(engine, trigger)
        with self.working():
            if self._is_loop_paused:
                with _processing_step(engine):
                    for each in self._with_followers(trigger):
                        engine._take_external_event(each)
                        engine._run_macrostep()
                        engine._invoke_manager.spawn_pending_sync()
                return None
            engine.put(trigger)
        return engine.processing_loop()

    async def _trigger_async(self, engine: AsyncEngine, trigger: TriggerData) -> Any:
        async with self.working():
            if self._is_loop_paused:
                with _processing_step(engine):
                    for each in self._with_followers(trigger):
                        await engine._take_external_event(each)
                        await engine._run_macrostep()
                        await engine._invoke_manager.spawn_pending_async()
                return None
            engine.put(trigger)
        return await engine.processing_loop(trigger.future)

    def _with_followers(self, trigger: TriggerData | None) -> Iterator[TriggerData]:
        """The event, and then those that its callbacks send."""
        while trigger is not None and self.engine.running:
            self.engine.clear_cache()
            yield trigger
            first = min(self._due_events(), default=None)
            follows = first is not None and not (first.event and first.event.delay)
            trigger = self.engine.external_queue.pop_due(time.monotonic()) if follows else None

    def choices(self, active: Active, event: str) -> list[Callbacks]:
        around = self.chart.around(active) if self.engine.running else []
        return [
            self.callbacks(active, [transition], event)
            for state in walk_states(type(self.machine()).states)
            if state_id(state) in around
            for transition in state.transitions
            if not transition.initial and transition.match(event)
        ]

    def callbacks(self, active: Active, transitions: Sequence[Transition], event: str | None) -> Callbacks:
        left, entered = self.chart.crossed(active, self._targets(transitions))
        groups = [
            getattr(each, part) for each in transitions for part in ("validators", "cond", "before", "on", "after")
        ]
        for state in walk_states(type(self.machine()).states):
            groups += [state.exit] * (state_id(state) in left) + [state.enter] * (state_id(state) in entered)
        registered = (each for group in groups for each in self._registered(group) if each.condition(event=event))
        functions = [function for each in registered for function in _programs_functions(each._callback)]
        # What `prepare_event` returns is passed to the others.
        return Callbacks(functions, supplied=_SUPPLIED, is_open=bool(self._registered(self.machine().prepare)))

    def _registered(self, group: SpecListGrouper) -> list[CallbackWrapper]:
        registry = self.machine()._callbacks
        return list(registry[group.key]) if group.key in registry else []

    def _targets(self, transitions: Sequence[Transition]) -> list[str]:
        moving = [each for each in transitions if not (each.internal and each.is_self)]
        return [state_id(target) for each in moving for target in self.engine.get_effective_target_states(each)]

    @shielded
    def step_for(self, transitions: Sequence[Transition], trigger: TriggerData) -> statecharts.Transition | None:
        event = trigger.event and (own_event(trigger.event) or trigger.event.id)
        return self.transition(state_id(transitions[0].source), self._targets(transitions), event, payload_of(trigger))

    @shielded
    def starts_with_callbacks(self, trigger: TriggerData) -> bool:
        """Whether this is the machine's start, and that runs any of the program's code."""
        entered = self.chart.around(self.starting_states()) if trigger.event == INITIAL else None
        states = walk_states(type(self.machine()).states) if entered else ()
        return any(self._registered(state.enter) for state in states if state_id(state) in (entered or ()))

    def pass_edits(self, step: statecharts.Transition, trigger: TriggerData) -> None:
        """The engine has already made each callback's arguments, for the guards."""
        if edited := step.edited_payload():
            cache = self.engine._cache
            changed = {name: value for name, value in edited.kwargs.items() if value is not trigger.kwargs[name]}
            trigger.args, trigger.kwargs = edited.args, edited.kwargs
            cache |= {key: (edited.args, kwargs | changed) for key, (_, kwargs) in cache.items() if id(trigger) in key}


def _programs_functions(adapter: Any) -> Iterator[Callable[..., Any]]:
    """The library wraps each in a closure, and those again for a guard such as `a and b`."""
    if inspect.isfunction(adapter) and adapter.__module__.startswith("statemachine."):
        for name, value in inspect.getclosurevars(adapter).nonlocals.items():
            yield from [value] if name == "a_callable" else _programs_functions(value)
