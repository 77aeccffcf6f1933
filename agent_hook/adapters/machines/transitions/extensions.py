"""Hierarchical and async machines. Locked ones need nothing: they take their own lock before the hook's."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from transitions.core import EventData
from transitions.extensions.asyncio import AsyncEvent, AsyncMachine, AsyncTransition, HierarchicalAsyncMachine
from transitions.extensions.nesting import HierarchicalMachine

from agent_hook import kit
from agent_hook.adapters.machines.transitions import seams
from agent_hook.adapters.machines.transitions.attempts import Attempt
from agent_hook.kit.statecharts import within

seams.patch(HierarchicalMachine, "set_state")(seams.follow_state)
seams.patch(HierarchicalMachine, "add_states", "remove_transition")(seams.follow_change)
seams.patch(HierarchicalMachine, "_trigger_event")(seams.follow_event)
seams.patch(HierarchicalAsyncMachine, "_trigger_event")(seams.follow_event)
seams.patch(AsyncMachine, "remove_model")(seams.follow_removal)
seams.patch(AsyncEvent, "_trigger")(seams.follow_event)
seams.patch(AsyncTransition, "execute")(seams.follow_attempt)


@seams.patch(AsyncMachine, "process_context")
@within
def follow_trigger(machine: AsyncMachine, func: functools.partial[object], *_: object, **__: object) -> seams.Blocks:
    if watched := seams.triggered_by(func):
        yield watched.working()


@seams.patch(AsyncTransition, "_eval_conditions")
def follow_guards(original: Callable[..., Awaitable[bool]]) -> Callable[..., Awaitable[bool]]:
    async def eval_conditions(transition: AsyncTransition, event_data: EventData, *args: Any, **kwargs: Any) -> bool:
        if have_passed := await original(transition, event_data, *args, **kwargs):
            await kit.follow_async(Attempt.start_step(event_data))
        return have_passed

    return eval_conditions
