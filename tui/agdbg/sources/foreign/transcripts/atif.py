"""Harbor's Agent Trajectory Interchange Format, with the sub-agents and continuations that a file refers to.

Those are read if they are embedded, or in the file's folder, and copied context is not counted. An observation with no
tool call is a message.
"""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from agdbg.sources.foreign.documents import read_neighbour
from agdbg.sources.foreign.transcripts.calls import checked
from agdbg.sources.foreign.transcripts.turns import (
    Context,
    Cut,
    Missing,
    Note,
    Reply,
    Said,
    Transcript,
    Turn,
    unseen_replies,
)
from agent_hook.protocol.events import Number, Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json

NAME = "an ATIF trajectory"


class _Call(Struct):
    function_name: str
    tool_call_id: str | None = None
    arguments: Any = None


class _Reference(Struct):
    trajectory_id: str | None = None
    trajectory_path: str | None = None
    session_id: str | None = None


class _Result(Struct):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[_Reference] | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _Metrics(Struct):
    prompt_tokens: Number | None = None
    completion_tokens: Number | None = None
    cached_tokens: Number | None = None
    extra: Any = None


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: Any = ""
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: Any = None


class _Agent(Struct):
    name: str | None = None
    model_name: str | None = None
    tool_definitions: list[Any] | None = None


class _Trajectory(Struct):
    steps: list[_Step]
    agent: _Agent = msgspec.field(default_factory=_Agent)
    session_id: str | None = None
    trajectory_id: str | None = None
    final_metrics: dict[str, Any] | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[_Trajectory] | None" = None


def recognises(run: Json) -> bool:
    return str(lookup(run, ("schema_version",))).startswith("ATIF-")


def read(run: Json, path: Path) -> list[Transcript]:
    return [_Family(path).transcript(msgspec.convert(run, _Trajectory, strict=False))]


class _Family:
    """A file and those that it leads to, each of which is read once."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._read = {path.resolve()}

    def transcript(self, trajectory: _Trajectory, called_by: str | None = None) -> Transcript:
        agent = trajectory.agent
        transcript = Transcript(agent.name, [], agent.model_name, {"tools": agent.tool_definitions})
        transcript.thread_id, transcript.called_by = trajectory.session_id, called_by
        while True:
            embedded = {each.trajectory_id or id(each): each for each in trajectory.subagent_trajectories or ()}
            for step in trajectory.steps:
                transcript.turns += self._step(step, embedded)
            transcript.turns += map(self.transcript, embedded.values())
            totals = {key.removeprefix("total_"): value for key, value in (trajectory.final_metrics or {}).items()}
            transcript.total = _usage(msgspec.convert(totals, _Metrics, strict=False))
            following = self._load(trajectory.continued_trajectory_ref, "its continuation", transcript.turns)
            if following is None:
                return transcript
            trajectory = following
            transcript.turns.append(Cut())

    def _load(self, name: str | None, what: str, turns: list[Turn]) -> _Trajectory | None:
        if name is None or (path := (self._folder / name).resolve()) in self._read:
            return None
        self._read.add(path)
        if documents := read_neighbour(path, self._folder):
            return msgspec.convert(documents[0], _Trajectory, strict=False)
        turns.append(Missing(f"the calls of {what} are not counted: {name} is not in this file's folder"))
        return None

    def _step(self, step: _Step, embedded: dict[str | int, _Trajectory]) -> list[Turn]:
        results = step.observation.results if step.observation else []
        message, answers = _message(step), _answers(step, results)
        if step.is_copied_context:
            return [Context(each) for each in (message, *answers)]
        turns: list[Turn] = [Said(message)]
        if step.source == "agent":
            reply = Reply([message], step.model_name, _usage(step.metrics), is_from_model=step.llm_call_count != 0)
            turns = [*unseen_replies((step.llm_call_count or 0) - 1), reply]
        elif lookup(step.extra, ("context_management", "boundary")) == "replace":
            turns = [Note("compaction", step.message), Cut()]
        for result in results:
            for reference in result.subagent_trajectory_ref or ():
                inner = embedded.pop(reference.trajectory_id or reference.session_id or "", None)
                if inner := inner or self._load(reference.trajectory_path, "a sub-agent", turns):
                    turns.append(self.transcript(inner, result.source_call_id))
        return [*turns, *map(Said, answers)]


def _message(step: _Step) -> Json:
    message = {"role": "assistant" if step.source == "agent" else step.source, "content": step.message}
    if step.reasoning_content:
        message["reasoning_content"] = step.reasoning_content
    if step.tool_calls:
        message["tool_calls"] = [
            {"id": call.tool_call_id, "name": call.function_name, "arguments": call.arguments}
            for call in step.tool_calls
        ]
    return checked(message, "a step")


def _answers(step: _Step, results: list[_Result]) -> list[Json]:
    """Results that name no call belong to the last ones: a terminal is looked at once, after several commands."""
    named = {result.source_call_id for result in results}
    waiting = [call.tool_call_id for call in step.tool_calls or () if call.tool_call_id not in named]
    answers: list[Json] = []
    for result in reversed(results):
        if call_id := result.source_call_id or (waiting.pop() if waiting else None):
            answers.append({"role": "tool", "tool_call_id": call_id, "content": result.content})
        elif result.content is not None:
            answers.append({"role": "user", "content": result.content})
    return answers[::-1]


def _usage(metrics: _Metrics | None) -> Usage | None:
    if metrics is None or (metrics.prompt_tokens is None and metrics.completion_tokens is None):
        return None
    written = lookup(metrics.extra, ("cache_creation_input_tokens",))
    return Usage(
        input_tokens=metrics.prompt_tokens,
        output_tokens=metrics.completion_tokens,
        cache_read_tokens=metrics.cached_tokens or None,
        cache_write_tokens=written if type(written) is int and written else None,
    )
