"""The agent's loop as steps: each generation with its tools, a stall, and the reason it stopped.

The holds are made from inside the loop, so that an abort unwinds it and its spans as any exception would.
"""

from collections.abc import AsyncIterator
from typing import Any

from dreadnode.agents.agent import Agent
from dreadnode.agents.events import AgentEnd, AgentEvent, GenerationStep
from dreadnode.agents.reactions import Continue, Reaction
from dreadnode.generators.message import Message

from agent_hook import kit
from agent_hook.adapters.dreadnode import diagram, tools
from agent_hook.adapters.dreadnode.adapter import ADAPTER
from agent_hook.adapters.dreadnode.watched_run import WatchedRun, run_of

_FIXED = dict.fromkeys(
    ("set args", "set result", "return", "retry"),
    "a step is only the loop's frame; change its model call, its tools or `state.messages` instead",
)


class HookFailure(Exception):
    """Stands for the text with which a hook's `Fail` ended the run."""


def error_of(end: AgentEnd) -> Exception | None:
    error: Exception | str | None = end.error
    return HookFailure(error) if isinstance(error, str) else error


def _generating(original: Any) -> Any:
    async def generate(self: Agent, messages: list[Message], *rest: Any, **options: Any) -> Any:
        if (run := run_of(self)) is not None:
            run.follow(messages)
            if run.step is None:  # A second try after an error belongs to the step of the first.
                run.held_seconds, run.handled, run.is_stalled = 0.0, [], False
                tools.declare(run)
                with run.counting_as_held():
                    await _open_step(run, diagram.STEP, {"step": run.step_number})
        return await original(self, messages, *rest, **options)

    return generate


def _dispatching(original: Any) -> Any:
    async def dispatch(self: Agent, event: AgentEvent, *rest: Any, **options: Any) -> AsyncIterator[AgentEvent]:
        run = run_of(self)
        if run is not None:
            await _before_hooks(run, event)
        ends_step = type(event) is GenerationStep
        try:
            async for dispatched in original(self, event, *rest, **options):
                yield dispatched
        except Reaction:
            if run is not None and ends_step:
                await _close_step(run)
            raise
        if run is not None and ends_step:
            await _close_step(run)
        if run is not None and run.unsent and _would_end_unanswered(event):
            raise Continue()

    return dispatch


# A step opens in one of these methods and closes in the other, so neither is wrapped without the other.
if ADAPTER.require(Agent, "_generate", "_dispatch", without="show or hold its steps", loses=("say", "steps")):
    ADAPTER.patch(Agent, "_generate", without="show or hold its steps")(_generating)
    ADAPTER.patch(Agent, "_dispatch", without="show or hold its steps")(_dispatching)


@ADAPTER.patch(Agent, "_generate_once", without="add a user message", loses=("say",), still_holds=True)
def _asking(original: Any) -> Any:
    async def generate_once(self: Agent, *rest: Any, **options: Any) -> Any:
        if (run := run_of(self)) is None:
            return await original(self, *rest, **options)
        run.is_asking = True
        try:
            return await original(self, *rest, **options)
        finally:
            run.is_asking, run.request = False, None

    return generate_once


@ADAPTER.patch(Agent, "_try_backoff", without="keep a hold from using up backoff_max_time", still_holds=True)
def _sparing_holds(original: Any) -> Any:
    def try_backoff(self: Agent, *args: Any, **options: Any) -> Any:
        if "start_time" in options and (run := run_of(self)) is not None:
            options["start_time"] += run.held_seconds
        return original(self, *args, **options)

    return try_backoff


async def _before_hooks(run: WatchedRun, event: AgentEvent) -> None:
    match type(event).__name__:
        case "GenerationStart":
            await _close_step(run)
            run.step_number = event.step
        case "GenerationStep":
            _keep_what_was_said(run, event)
        case "AgentStalled":
            run.is_stalled = True
            await _visit(run, diagram.STALLED)
        case "AgentEnd":
            run.is_ending = True
            await _close_step(run, error_of(event))
            await _visit(run, event.stop_reason)
        case "ToolError":
            await tools.show_unknown(run, event)


@kit.shielded
def _would_end_unanswered(event: AgentEvent) -> bool:
    name = type(event).__name__
    return name == "AgentStalled" or (name == "GenerationStep" and not event.messages[-1].tool_calls)


@kit.shielded
def _keep_what_was_said(run: WatchedRun, step: GenerationStep) -> None:
    """Puts it into the trajectory, from which a later turn of the conversation is built."""
    step.messages[-1:-1], run.unkept = run.unkept, []


async def _open_step(run: WatchedRun, name: str, args: dict[str, Any]) -> None:
    # Only generations are counted, so that `steps` in a condition is what `max_steps` limits.
    run.step = kit.prepare(kit.Step(name, args, refuses=_FIXED, is_counted=name == diagram.STEP), run.handle)
    run.has_asked = False
    if run.step is not None:
        run.step.enter()  # It stays the current call until the program gets the next event.
        await run.step.before()


async def _close_step(run: WatchedRun, error: Exception | None = None) -> None:
    step, run.step = run.step, None
    if step is not None:
        await (step.after() if error is None else step.failed(error))
        step.end(error)


async def _visit(run: WatchedRun, name: str) -> None:
    await _close_step(run)
    await _open_step(run, name, {})
    await _close_step(run)
