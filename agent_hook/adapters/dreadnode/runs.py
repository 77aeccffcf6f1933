"""`Agent.stream`, which `run` and `task` go through, and the events that pass by."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from dreadnode.agents import events as known_events
from dreadnode.agents.agent import Agent
from dreadnode.agents.engines.native import NativeEngine
from dreadnode.agents.events import AgentEnd, AgentEvent

from agent_hook import kit
from agent_hook.adapters.dreadnode import tools
from agent_hook.adapters.dreadnode.adapter import ADAPTER
from agent_hook.adapters.dreadnode.loop import error_of
from agent_hook.adapters.dreadnode.messages import read_arguments, show_message
from agent_hook.adapters.dreadnode.watched_run import CONTROL_FLOW, WatchedRun, run_around

_OF_A_STEP = ("GenerationStart", "GenerationContent", "GenerationEnd", "GenerationStep", "GenerationError")
_OF_A_TOOL = ("ToolEnd", "ToolStep", "ToolError")
_LEFT_OUT = ("timestamp", "agent_id", "agent_name", "status", "metrics", "generator", "redact_telemetry")


@ADAPTER.patch(Agent, "stream", without="see its runs")
def _streaming(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def stream(self: Agent, *args: Any, **options: Any) -> AsyncIterator[AsyncIterator[AgentEvent]]:
        opening = original(self, *args, **options)
        run = _begin(self, args[0] if args else options.get("goal")) if kit.is_on() else None
        try:
            async with opening as events:
                yield events if run is None else _followed(run, events)
        except BaseException as error:
            if run is not None:
                run.end(error)
            raise
        if run is not None:
            run.end(GeneratorExit("the program left the stream before the run ended"))

    return stream


@kit.shielded
def _begin(agent: Agent, goal: Any) -> WatchedRun | None:
    name, caller = agent.name or "agent", kit.current()
    handle = kit.prepare(
        kit.Run(
            name,
            {"goal": goal},
            where=caller.where if caller else None,
            timeout=f"the elapsed_time limit of {name}" if _has_time_limit(agent) else None,
            control_flow=CONTROL_FLOW,
            implies_state=False,
            replays_state=False,  # The loop makes its messages from the calls, and each request is compared.
        )
    )
    if handle is None:
        return None
    run = WatchedRun(handle, agent)
    if caller is not None and caller.kind == "tool" and run_around(caller) is not None:
        caller.run.declare(kit.delegation(caller.name, name))
    handle.begin()
    tools.declare(run)
    return run


def _has_time_limit(agent: Agent) -> bool:
    checks = (getattr(each, "func", None) for each in (*agent.hooks, *agent.stop_conditions))
    return any("elapsed_time." in getattr(getattr(check, "func", check), "__qualname__", "") for check in checks)


async def _followed(run: WatchedRun, events: AsyncGenerator[AgentEvent, None]) -> AsyncIterator[AgentEvent]:
    """The run is the current call only while it works: what the program does between events is its own."""
    async with contextlib.aclosing(events):
        try:
            await _stop_an_unanswerable_replay(run)
            while True:
                with (run.step or run.handle).inside():
                    event = await anext(events, None)
                if event is None:
                    break
                if not run.handle.has_ended:
                    _show(run, event)
                    if type(event) is AgentEnd:  # `Agent.run` reads no further.
                        await _finish(run, event)
                yield event
        except BaseException as error:
            run.end(error)
            raise
        run.end()


def _has_own_loop(agent: Agent) -> bool:
    return agent.engine in (None, NativeEngine.name) or isinstance(agent.engine, NativeEngine)


async def _stop_an_unanswerable_replay(run: WatchedRun) -> None:
    if not run.handle.is_in_replay or run.handle.has_ended:
        return
    problem = ADAPTER.lost.get("replay") or tools.unskippable(run.agent)
    if not _has_own_loop(run.agent):
        problem = "its engine runs the models and tools itself"
    if problem is None:
        return
    await run.handle.lacks(f"{run.handle.name} cannot be replayed: {problem}")
    # A replay with a live model lets that pass, but still stops at a tool for which it has no answer.
    if (stand_in := kit.prepare(kit.Tool(f"tools of {run.handle.name}"), run.handle)) is not None:
        await stand_in.before()
        stand_in.end()


@kit.shielded
def _show(run: WatchedRun, event: AgentEvent) -> None:
    """Records an event under its own name, unless a step or a call already stands for it."""
    name = type(event).__name__
    has_generations = _has_own_loop(run.agent) and "generations" not in ADAPTER.lost
    if type(event) is getattr(known_events, name, None):
        has_steps = has_generations and "steps" not in ADAPTER.lost
        if name == "AgentStart" or (has_steps and name in (*_OF_A_STEP, "ToolStart")):
            return
        if name in _OF_A_TOOL and any(event.tool_call is asked for asked in run.handled):
            return
    call = run.step or run.handle
    call.emit(name, {key: _shown_field(key, value) for key, value in event if _is_shown(event, key)})
    if name == "GenerationStep" and not has_generations:
        usage = event.usage
        call.report_usage(usage.input_tokens, usage.output_tokens, event.generator and event.generator.model)


def _is_shown(event: AgentEvent, key: str) -> bool:
    is_default_usage = key == "usage" and key not in event.model_fields_set
    return key not in _LEFT_OUT and getattr(event, key) is not None and not is_default_usage


def _shown_field(key: str, value: Any) -> Any:
    if key == "messages" and isinstance(value, list):
        return [show_message(each) if hasattr(each, "content_parts") else each for each in value]
    if key == "tool_call" and hasattr(value, "function"):
        return {"id": value.id, "name": value.name, "arguments": read_arguments(value.arguments)}
    if key == "reaction" and isinstance(value, Exception):
        return {"type": type(value).__name__} | {name: _shown_field(name, part) for name, part in vars(value).items()}
    return f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else value


async def _finish(run: WatchedRun, end: AgentEnd) -> None:
    """dreadnode hands the program an error as a stop reason. Here it is the run's error all the same."""
    run.is_ending = True
    if run.unsent:
        notice = f"{run.handle.name} stopped ({end.stop_reason}) before the model could see what you said"
        kit.say(f"{notice}.")
        run.handle.note(notice)
    result, error = _result(run, end), error_of(end)
    if error is None:
        await run.handle.after(result)
    else:
        run.handle.record_result(result)
        await run.handle.failed(error)
    run.end(error)


@kit.shielded
def _result(run: WatchedRun, end: AgentEnd) -> dict[str, Any]:
    reply = next((message.content for message in reversed(run.messages) if message.role == "assistant"), None)
    return {"stop_reason": end.stop_reason, "stalled": run.is_stalled, "output": reply}
