"""`Agent.stream`, which `run` and `task` go through, and the events that pass by."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from dreadnode.agents import events as known_events
from dreadnode.agents.agent import Agent
from dreadnode.agents.engines.native import NativeEngine

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.dreadnode import timeouts, tools
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.loop import error_of
from agent_hook.adapters.dreadnode.messages import read_arguments, show_message
from agent_hook.adapters.dreadnode.record import AgentCall, AgentRecord
from agent_hook.adapters.loop_diagram import delegation
from agent_hook.capture.scalars import safe_text
from agent_hook.engine.answer import stop_for_lack
from agent_hook.engine.flow import follow_async
from agent_hook.engine.moments import Moment
from agent_hook.process import switch
from agent_hook.protocol.events import Fault
from agent_hook.shield import say, shielded

_OF_A_STEP = ("GenerationStart", "GenerationContent", "GenerationEnd", "GenerationStep", "GenerationError")
_OF_A_TOOL = ("ToolEnd", "ToolStep", "ToolError")
_LEFT_OUT = ("timestamp", "agent_id", "agent_name", "status", "metrics", "generator", "redact_telemetry")


def install() -> None:
    if ABILITIES.require(Agent, "stream", without="see its runs"):
        patch(Agent, "stream")(_streaming)


def _streaming(original: Any) -> Any:
    @contextlib.asynccontextmanager
    async def stream(self: Any, *args: Any, **options: Any) -> AsyncIterator[Any]:
        opening = original(self, *args, **options)
        record = _begin(self, args[0] if args else options.get("goal"))
        try:
            async with opening as events:
                yield events if record is None else _followed(record, events)
        except BaseException as error:
            _give_up(record, error)
            raise
        _give_up(record, GeneratorExit("the program left the stream before the run ended"))

    return stream


@shielded
def _begin(agent: Any, goal: Any) -> AgentRecord | None:
    session = switch.session()
    if session is None:
        return None
    record = AgentRecord(session, agent, goal)
    caller = record.parent
    record.warning = timeouts.warning(agent, caller)
    if isinstance(caller, tools.ToolCall) and caller.record is not None:
        caller.record.declare(delegation(caller.name, record.name))
    record.defined_at = caller.where if caller else None
    record.begin()
    tools.declare(record)
    return record


@shielded
def _give_up(record: AgentRecord | None, error: BaseException) -> None:
    if record is not None and record.frame.ended is None:
        if record.step is not None:
            record.step.end(error)
        record.end(error)


async def _followed(record: AgentRecord, events: Any) -> AsyncIterator[Any]:
    """The run is the current call only while it works: what the program does between events is its own."""
    async with contextlib.aclosing(events):
        try:
            await _stop_an_unanswerable_replay(record)
            while True:
                with (record.step or record).inside():
                    event = await anext(events, None)
                if event is None:
                    break
                if record.frame.ended is None:
                    _show(record, event)
                    if type(event).__name__ == "AgentEnd":  # `run` reads no further.
                        await _finish(record, event)
                yield event
        except BaseException as error:
            _give_up(record, error)
            raise
        record.end()


def _has_own_loop(agent: Any) -> bool:
    return agent.engine in (None, NativeEngine.name) or isinstance(agent.engine, NativeEngine)


async def _stop_an_unanswerable_replay(record: AgentRecord) -> None:
    if record.session.answers is None or record.apart or record.agent is None:
        return
    problem = ABILITIES.lost.get("replay") or tools.unskippable(record.agent)
    if not _has_own_loop(record.agent):
        problem = "its engine runs the models and tools itself"
    if problem is None:
        return
    await follow_async(stop_for_lack(record, f"{record.name} cannot be replayed: {problem}", "awaiting"))
    # A replay with a live model lets that pass, but still stops at a tool for which it has no answer.
    with AgentCall(record, "tool", f"tools of {record.name}", {}) as stand_in:
        await stand_in.hold_async("before")


@shielded
def _show(record: AgentRecord, event: Any) -> None:
    """Whatever no step or call already stands for is kept under its own name."""
    name = type(event).__name__
    has_generations = _has_own_loop(record.agent) and "generations" not in ABILITIES.lost
    if type(event) is getattr(known_events, name, None):
        has_steps = has_generations and "steps" not in ABILITIES.lost
        if name == "AgentStart" or (has_steps and name in (*_OF_A_STEP, "ToolStart")):
            return
        if name in _OF_A_TOOL and any(event.tool_call is asked for asked in record.handled):
            return
    moment = Moment(record.step or record)
    moment.emit(
        name, {key: _shown_field(key, value) for key, value in event if key not in _LEFT_OUT and _is_set(event, key)}
    )
    if name == "GenerationStep" and not has_generations:
        moment.usage(event.usage.input_tokens, event.usage.output_tokens, event.generator and event.generator.model)


def _is_set(event: Any, key: str) -> bool:
    return getattr(event, key) is not None and (key in event.model_fields_set or key != "usage")


def _shown_field(key: str, value: Any) -> Any:
    if key == "messages" and isinstance(value, list):
        return [show_message(each) if hasattr(each, "content_parts") else each for each in value]
    if key == "tool_call" and hasattr(value, "function"):
        return {"id": value.id, "name": value.name, "arguments": read_arguments(value.arguments)}
    if key == "reaction" and isinstance(value, Exception):
        return {"type": type(value).__name__} | {name: _shown_field(name, part) for name, part in vars(value).items()}
    return f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else value


async def _finish(record: AgentRecord, end: Any) -> None:
    """dreadnode hands the program an error as a stop reason. Here it is the run's error all the same."""
    record.is_ending = True
    error = _note_outcome(record, end)
    await record.hold_async(record.last_phase(error))
    record.end(error)


@shielded
def _note_outcome(record: AgentRecord, end: Any) -> Exception | None:
    reply = next((message.content for message in reversed(record.messages) if message.role == "assistant"), None)
    record.set_result({"stop_reason": end.stop_reason, "stalled": record.is_stalled, "output": reply})
    if record.unsent:
        notice = safe_text(f"{record.name} stopped ({end.stop_reason}) before the model could see what you said")
        say(f"{notice}.")
        record.session.journal.write(Fault(message=notice))
    return error_of(end)
