"""A model of a `transitions` machine."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from transitions.core import EventData, Machine, Transition

from agent_hook.adapters.machines.transitions import topology
from agent_hook.kit.statecharts import Active, Callbacks, Chart, Payload, Traits, WatchedMachine

_MACHINE_ATTRIBUTES = frozenset({
    "auto_transitions", "auto_transitions_markup", "events", "ignore_invalid_triggers", "machine_context",
    "model_attribute", "model_context_map", "model_graphs", "model_override", "models", "name", "prefix_path",
    "send_event", "show_conditions", "show_state_attributes", "states", "title",
})  # fmt: skip


def payload_of(event_data: EventData) -> Payload:
    return Payload(tuple(event_data.args), event_data.kwargs)


class WatchedModel(WatchedMachine[Machine]):
    hidden = _MACHINE_ATTRIBUTES

    def read_traits(self) -> Traits:
        machine = self.machine()
        title = str(machine.name).removesuffix(": ") or type(self.model()).__name__
        return Traits(title, machine.model_attribute, is_async=hasattr(type(machine), "process_context"))

    @staticmethod
    def models_of(machine: Machine) -> Iterable[Any]:
        return machine.models

    def read_chart(self) -> Chart:
        return topology.read_chart(self.machine())

    def trigger(self, event: str, payload: Payload) -> Any:
        return self.machine()._get_trigger(self.model(), event, *payload.args, **payload.kwargs)

    def choices(self, active: Active, event: str) -> list[Callbacks]:
        around = self.chart.around(active)
        return [
            self.callbacks(active, transition, scope)
            for scope, declared in topology.walk_events(self.machine())
            if declared.name == event
            for group in list(declared.transitions.values())
            for transition in group
            if topology.ends(self.machine(), transition, scope)[0] in around
        ]

    def callbacks(self, active: Active, transition: Transition, scope: Sequence[str]) -> Callbacks:
        machine = self.machine()
        left, entered = self.chart.crossed(active, topology.ends(self.machine(), transition, scope)[1])
        named = [*machine.prepare_event, *transition.prepare, *(each.func for each in transition.conditions)]
        named += [*machine.before_state_change, *transition.before, *transition.after, *machine.after_state_change]
        for path, state in topology.walk_states(machine):
            named += state.on_exit if topology.path_id(path) in left else []
            if topology.path_id(path) in entered:
                named += [*state.on_enter, *(machine.on_final if state.final and len(path) == 1 else ())]
        return Callbacks(filter(callable, map(self._resolve, named)), is_open=machine.send_event)

    def _resolve(self, callback: Any) -> Any:
        """A name may stand for a property, which is not to be run."""
        if not isinstance(callback, str):
            return callback
        found = inspect.getattr_static(self.model(), callback, None)
        if callback in getattr(self.model(), "__dict__", ()) or not inspect.isfunction(found):
            return found
        return found.__get__(self.model())
