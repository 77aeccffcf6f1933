"""The `python-statemachine` library."""

from statemachine.engines.async_ import AsyncEngine
from statemachine.engines.sync import SyncEngine
from statemachine.statemachine import StateChart

from agent_hook.adapters.abilities import Abilities
from agent_hook.adapters.machines.registry import watch_existing
from agent_hook.adapters.machines.statemachine import async_engine, seams, sync_engine
from agent_hook.adapters.machines.statemachine.machine import WatchedMachine

ABILITIES = Abilities(
    name="python-statemachine",
    diagram="its states, nested and parallel, with events, guards and invokes",
    hold="transition",
    edit="the model's fields, an event's payload",
    resume="at rest: `send` any event that it accepts",
)
_INTERNALS = ("put", "processing_loop", "microstep", "_take_external_event", "_enter_states", "_prepare_entry_states",
              "_add_state_to_configuration", "_take_due_external_event", "_run_macrostep")  # fmt: skip


def install() -> None:
    if all(ABILITIES.require(each, *_INTERNALS, without="follow its machines") for each in (SyncEngine, AsyncEngine)):
        seams.install()
        sync_engine.install()
        async_engine.install()
        watch_existing(WatchedMachine, StateChart, lambda machine: [machine])
