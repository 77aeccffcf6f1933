"""Hierarchical and async machines. Locked ones need nothing: they take their own lock before the hook's."""

from collections.abc import Awaitable, Callable
from typing import Any

from transitions.extensions.asyncio import AsyncEvent, AsyncMachine, AsyncTransition, HierarchicalAsyncMachine
from transitions.extensions.nesting import HierarchicalMachine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.transitions import seams
from agent_hook.adapters.machines.transitions.abilities import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    if ABILITIES.require(HierarchicalMachine, "_trigger_event", without="follow hierarchical machines"):
        seams.follow_state(HierarchicalMachine)
        seams.follow_changes(HierarchicalMachine, "add_states", "remove_transition")
        seams.follow_events(HierarchicalMachine, "_trigger_event")
    if ABILITIES.require(AsyncMachine, "process_context", without="follow async machines"):
        seams.follow_removal(AsyncMachine)
        _follow_events(AsyncEvent, "_trigger")
        _follow_events(HierarchicalAsyncMachine, "_trigger_event")
        _follow_triggers()


def _follow_events(owner: type, method: str) -> None:
    @patch(owner, method)
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def process_event(self: Any, event_data: Any, *name: str, **options: Any) -> Any:
            watched = seams.watched_in(event_data)
            if watched is None:
                return await original(self, event_data, *name, **options)
            async with watched.working_async():
                with seams.delivering(watched, event_data, *name[:1]):
                    return await original(self, event_data, *name, **options)

        return process_event


def _follow_triggers() -> None:
    @patch(AsyncMachine, "process_context")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def process_context(machine: Any, func: Any, model: Any, *rest: Any, **options: Any) -> Any:
            watched = seams.watched_by(func)
            if watched is None:
                return await original(machine, func, model, *rest, **options)
            async with watched.working_async():
                return await original(machine, func, model, *rest, **options)

        return process_context

    @patch(AsyncTransition, "execute")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def execute(transition: Any, event_data: Any, *rest: Any, **options: Any) -> Any:
            watched = seams.watched_in(event_data)
            if watched is None:
                return await original(transition, event_data, *rest, **options)
            async with watched.working_async():
                with seams.Attempt(watched, transition, event_data) as attempt:
                    try:
                        result = await original(transition, event_data, *rest, **options)
                    except Exception as error:
                        if attempt.running:
                            await attempt.running.hold_async(attempt.running.fail(error))
                        raise
                    if attempt.running:
                        await attempt.running.hold_async(attempt.running.succeed(None))
                    return result

        return execute

    @patch(AsyncTransition, "_eval_conditions")
    def _(original: Any) -> Callable[..., Awaitable[Any]]:
        async def eval_conditions(transition: Any, event_data: Any, *rest: Any, **options: Any) -> Any:
            has_passed, attempt = await original(transition, event_data, *rest, **options), seams.attempt_at(event_data)
            if has_passed and attempt and (step := attempt.begin_step()):
                await step.hold_async("before")
                attempt.go_ahead(step)
            return has_passed

        return eval_conditions
