"""The agent's loop as steps: each generation with its tools, a stall, and the reason it stopped.

The holds are made from inside the loop, so that an abort unwinds it and its spans as any exception would.
"""

from collections.abc import AsyncIterator
from typing import Any

from dreadnode.agents.agent import Agent
from dreadnode.agents.reactions import Continue, Reaction

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.dreadnode import diagram, tools
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.record import AgentCall, AgentRecord, record_of
from agent_hook.engine.position import current_call
from agent_hook.shield import shielded

_FIXED = dict.fromkeys(
    ("set args", "set result", "return", "retry"),
    "a step is only the loop's frame; change its model call, its tools or `state.messages` instead",
)


def install() -> None:
    if ABILITIES.require(Agent, "_generate", "_dispatch", without="show or hold its steps", loses=("say", "steps")):
        patch(Agent, "_generate")(_generating)
        patch(Agent, "_dispatch")(_dispatching)
    if ABILITIES.require(Agent, "_generate_once", without="add a user message", loses=("say",), still_holds=True):
        patch(Agent, "_generate_once")(_asking)


class HookFailure(Exception):
    """Stands for the text with which a hook's `Fail` ended the run."""


def error_of(end: Any) -> Exception | None:
    error: Exception | str | None = end.error
    return HookFailure(error) if isinstance(error, str) else error


def _generating(original: Any) -> Any:
    async def _generate(self: Any, messages: list[Any], *rest: Any, **options: Any) -> Any:
        if (record := record_of(self)) is not None:
            record.follow(messages)
            if record.step is None:  # Not a second try.
                record.held_seconds, record.handled, record.is_stalled = 0.0, [], False
                tools.declare(record)
                await _open_step(record, diagram.STEP, {"step": record.step_number})
        return await original(self, messages, *rest, **options)

    return _generate


def _asking(original: Any) -> Any:
    async def _generate_once(self: Any, *rest: Any, **options: Any) -> Any:
        record = record_of(self)
        if record is None:
            return await original(self, *rest, **options)
        record.is_asking = True
        try:
            return await original(self, *rest, **options)
        finally:
            record.is_asking, record.request = False, None

    return _generate_once


def _dispatching(original: Any) -> Any:
    async def _dispatch(self: Any, event: Any, *rest: Any, **options: Any) -> AsyncIterator[Any]:
        record = record_of(self)
        if record is not None and type(event).__name__ in ("GenerationStart", "AgentStalled", "AgentEnd", "ToolError"):
            await _before_hooks(record, event)
        ends_step = record is not None and type(event).__name__ == "GenerationStep"
        if ends_step:
            _keep_what_was_said(record, event)
        try:
            async for dispatched in original(self, event, *rest, **options):
                yield dispatched
        except Reaction:
            if record is not None and ends_step:
                await _close_step(record)
            raise
        if record is not None and ends_step:
            await _close_step(record)
        if record is not None and record.unsent and _would_end_unanswered(event):
            raise Continue()

    return _dispatch


async def _before_hooks(record: AgentRecord, event: Any) -> None:
    match type(event).__name__:
        case "GenerationStart":
            await _close_step(record)
            record.step_number = event.step
        case "AgentStalled":
            record.is_stalled = True
            await _visit(record, diagram.STALLED)
        case "AgentEnd":
            record.is_ending = True
            await _close_step(record, error_of(event))
            await _visit(record, event.stop_reason)
        case "ToolError":
            await tools.show_unknown(record, event)


@shielded
def _would_end_unanswered(event: Any) -> bool:
    name = type(event).__name__
    return name == "AgentStalled" or (name == "GenerationStep" and not event.messages[-1].tool_calls)


@shielded
def _keep_what_was_said(record: Any, step: Any) -> None:
    """In the trajectory, from which a later turn of the conversation is built."""
    step.messages[-1:-1], record.unkept = record.unkept, []


async def _open_step(record: AgentRecord, name: str, args: dict[str, Any]) -> None:
    step = record.step = AgentCall(record, "step", name, args)
    step.refusals = _FIXED
    step.begin()
    current_call.set(step)  # Until the program gets the next event.
    await step.hold_async("before")


async def _close_step(record: AgentRecord, error: Exception | None = None) -> None:
    step, record.step = record.step, None
    if step is None:
        return
    try:
        await step.hold_async(step.succeed(None) if error is None else step.fail(error))
    except BaseException as raised:
        step.end(raised)
        raise
    step.end(error)


async def _visit(record: AgentRecord, name: str) -> None:
    await _close_step(record)
    await _open_step(record, name, {})
    await _close_step(record)
