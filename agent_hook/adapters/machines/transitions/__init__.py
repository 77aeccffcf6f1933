"""The `transitions` library. Its `extensions` package is patched by the module of that name, once it is imported."""

from transitions.core import Event, Machine, Transition

from agent_hook.adapters.machines.registry import watch_existing
from agent_hook.adapters.machines.transitions import seams
from agent_hook.adapters.machines.transitions.abilities import ABILITIES
from agent_hook.adapters.machines.transitions.model import WatchedModel

__all__ = ["ABILITIES", "install"]


def install() -> None:
    internals = {Machine: ("_process", "_get_trigger"), Event: ("_trigger",), Transition: ("_eval_conditions",)}
    if all(ABILITIES.require(owner, *names, without="follow its machines") for owner, names in internals.items()):
        seams.follow_models(Machine)
        seams.follow_changes(Machine, "add_states", "add_transition", "remove_transition")
        seams.follow_triggers(Machine, Event, Transition)
        watch_existing(WatchedModel, Machine, lambda machine: list(machine.models))
