"""A call of one of LangChain's tools: its edits, its interrupts, and its answer in a replay."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.store.base import PutOp
from langgraph.types import Interrupt

from agent_hook import kit
from agent_hook.adapters.langgraph import tool_answers
from agent_hook.adapters.langgraph.channels import holds_messages
from agent_hook.adapters.langgraph.in_place import (
    Asker,
    askers_around,
    can_rewind,
    count_for_restart,
    count_questions,
    interrupts_in,
    rewind,
)
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import invocation_of
from agent_hook.adapters.langgraph.node_call import NodeCall
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, NAMESPACE, RESUME, RUNTIME, SCRATCHPAD, TASK_ID, WRITE
from agent_hook.adapters.langgraph.tool_catalog import schema_of
from agent_hook.kit import unseen
from agent_hook.kit.values import ABSENT, Json, capture, is_whole, keep, restore, revive, same


@dataclasses.dataclass
class _Replayed:
    """What the stand-in for a replayed tool does beside giving its result."""

    written: list[Any] = dataclasses.field(default_factory=list)
    channel_writes: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    times_asked: int = 0
    """Each `interrupt()` uses up a place among the node's answers."""
    new_ids: dict[str, str] = dataclasses.field(default_factory=dict)


class ToolCall(Asker):
    """Its result is what the tool returned, without the `ToolMessage` around it."""

    noun = "tool"

    def __init__(self, tool: BaseTool, given: Any, config: Any, caller: kit.Handle | None) -> None:
        self.tool, self.sent, self._given, self._config = tool, given, given, config
        self._is_request = isinstance(given, dict) and given.get("type") == "tool_call"
        self._input = given["args"] if self._is_request else given
        self._call_id: str | None = given.get("id") if self._is_request else None
        self._args = _own_arguments(tool, self._input) if isinstance(self._input, dict) else {"input": self._input}
        self._output: Any = ABSENT
        self._shown_output: Any = ABSENT
        self._task_config: Any = ensure_config(config)
        self._own_scratchpad: Any = None
        self._resume_writes: list[Any] = []
        self._answers_given: list[Any] = []
        self.invocation = invocation_of(caller)
        self._answered_tools = self.invocation.thread.answered_tools if self.invocation else {}
        self._args_as_given = capture(self._args)
        self._key = self._place_in_task(caller)
        self._was_answered = False
        runtime = self._task_config[CONFIGURABLE].get(RUNTIME)
        self._context = tool_answers.WatchedMembers("context", getattr(runtime, "context", None))
        self._state = tool_answers.WatchedMembers("state", self._state_in_reach())
        self._stream_writer = getattr(runtime, "stream_writer", None)
        self._written: list[Json] = []
        self._channel_writes: list[Json] = []
        self._store: Any = getattr(runtime, "store", None)
        self._store_writes: list[Json] = []
        self._replayed = _Replayed()
        count_questions(self._task_config[CONFIGURABLE].get(SCRATCHPAD))

    def describe(self, *, is_async: bool) -> kit.Tool:
        tool = self.tool
        return kit.Tool(
            tool.name,
            dict(self._args),
            owner=self,
            function=_function_of(tool, is_async=is_async),
            schema=(lambda: schema_of(tool)) if isinstance(self._input, dict) else Any,
            result=kit.Codec(restore=self._restore_result),
            effects=kit.Effects(self._save_effects, self._restore_effects),
            control_flow=(GraphBubbleUp,),
        )

    def _state_in_reach(self) -> dict[str, Any]:
        """Messages are left out, since reading the whole history twice more for each call would be slow."""
        if self.invocation is None or not isinstance(self._input, dict) or not self._injected():
            return {}
        values = self.invocation.values.items()
        return {key: part for key, part in values if isinstance(part, list | dict | set) and not holds_messages(part)}

    def _place_in_task(self, caller: kit.Handle | None) -> tuple[Any, ...] | None:
        """A key for this call that is the same when LangGraph runs the task again."""
        *_, node = None, *askers_around(caller)
        if not isinstance(node, NodeCall):
            return None
        # Some providers number the calls of each reply from nought, so an id alone does not tell two apart.
        alike = (self.tool.name, self._call_id, repr(self._args_as_given)) if self._is_request else (self.tool.name,)
        node.tools_called[alike] += 1
        return self._task_config[CONFIGURABLE].get(TASK_ID), *alike, node.tools_called[alike]

    def _arguments(self) -> tuple[Any, Any]:
        self.sent, args = self._given, self.handle.args
        if self.handle.args_edited:
            edited = self._injected() | args if isinstance(self._input, dict) else args["input"]
            self.sent = {**self._given, "args": edited} if self._is_request else edited
        if self._own_scratchpad is None:
            return self.sent, self._config
        rewind(self._own_scratchpad, "interrupt_counter")
        own = {SCRATCHPAD: self._own_scratchpad, WRITE: self._write}
        return self.sent, {**self._task_config, CONFIGURABLE: self._task_config[CONFIGURABLE] | own}

    def _injected(self) -> dict[str, Any]:
        return {key: value for key, value in self._input.items() if key not in self._args}

    def shown(self, output: Any) -> Any:
        self._output = self._shown_output = output
        if self._is_request and isinstance(output, ToolMessage):
            self._shown_output = output.content
            if isinstance(output.content, str) and output.content.startswith(("{", "[")):
                with contextlib.suppress(ValueError, RecursionError):
                    self._shown_output = json.loads(output.content)
        return self._shown_output

    def output(self, result: Any) -> Any:
        output = self._as_output(result)
        if self._was_answered and self._key is not None:
            self._answered_tools[self._key] = self._args_as_given, output
            count_for_restart(self.handle, -1)
        return output

    def _as_output(self, result: Any) -> Any:
        if result is self._shown_output:
            return self._output
        if self._call_id is None or dataclasses.is_dataclass(result) or isinstance(result, ToolMessage):
            return result
        is_blocks = isinstance(result, list) and isinstance(getattr(self._output, "content", None), list)
        content = result if is_blocks else tool_answers.as_content(result)
        artifact = getattr(self._output, "artifact", None)
        return ToolMessage(content, artifact=artifact, tool_call_id=self._call_id, name=self.tool.name)

    # Replay.

    @kit.shielded
    def note_written(self, chunk: Any) -> None:
        self._written.append(keep(chunk))

    @kit.shielded
    def note_channel_writes(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        """A tool can change the state past its result, as deepagents' file tools do."""
        if self._task_config[CONFIGURABLE].get(TASK_ID) == task_id:
            self._channel_writes += [keep([channel, value]) for channel, value in writes if channel != RESUME]

    def note_store_write(self, store: Any, namespace: tuple[str, ...], key: str, value: Any) -> None:
        if store is self._store:
            self._store_writes.append(keep([namespace, key, value]))

    def _ids(self) -> list[str | None]:
        """An output or an interrupt may hold these, and they differ from run to run."""
        namespace = self._task_config[CONFIGURABLE].get(NAMESPACE)
        return [self._call_id, Interrupt.from_ns(None, namespace).id if namespace else None]

    def _new_ids(self, kept: kit.Kept) -> dict[str, str]:
        return {old: new for old, new in zip(kept.get("ids", ()), self._ids(), strict=False) if old and new}

    def _save_effects(self, error: BaseException | None) -> kit.Kept:
        if not isinstance(error, Exception | None):
            return {}
        result = self.handle.result
        output = self._as_output(result) if error is None else None
        if isinstance(output, ToolMessage) and output is not result and self._call_id is not None:
            # The message's text is the result again, where a redacted key would no longer be seen as one.
            is_safe = is_whole(capture(result))
            described = {"message": tool_answers.keep_message(output, result, self.tool.name) if is_safe else None}
        else:
            described = {"ids": self._ids()}
        extras = {
            "handoff": tool_answers.keep_handoff(output),
            "context": self._context.keep_changes(),
            "state": self._state.keep_changes(),
            "written": tool_answers.unless_secret(self._written),
            "channel_writes": self._channel_writes,
            "store_writes": self._store_writes,
            "times_asked": self.times_asked,
            "was_answered": self._was_answered,
        }
        return described | {key: part for key, part in extras.items() if part}

    def _restore_result(self, recorded: Json, kept: kit.Kept) -> Any:
        recorded, kept = tool_answers.with_ids([recorded, kept], self._new_ids(kept))
        if "handoff" in kept:
            result = tool_answers.restore_handoff(kept["handoff"])
        else:
            result = revive(recorded, kept.get("types"), ("result",))
        if "message" in kept and self._call_id is not None:
            self._output = tool_answers.restore_message(kept["message"], result, self.tool.name, self._call_id)
            self._shown_output = result
        elif "ids" in kept and kept["ids"][0] == self._call_id:
            self._output = self._shown_output = result
        return result

    def _restore_effects(self, kept: kit.Kept) -> None:
        new_ids = self._new_ids(kept)
        kept = tool_answers.with_ids(kept, new_ids)
        written = [restore(each, "stream", at) for at, each in enumerate(kept.get("written", ()))]
        channel_writes = [tuple(restore(each, "state")) for each in kept.get("channel_writes", ())]
        self._replayed = _Replayed(written, channel_writes, kept.get("times_asked", 0), new_ids)
        for write in kept.get("store_writes", ()) if self._store else ():
            with contextlib.suppress(kit.Refused):  # The item was not recorded whole. Only a later read can miss it.
                self._store.batch([PutOp(*restore(write, "store"))])
        if "context" in kept:
            self._context.apply(kept["context"])
        if "state" in kept:
            self._state.apply(kept["state"])
        self._was_answered = kept.get("was_answered", False)

    def performer(self, answer: kit.Answer | None) -> tuple[BaseTool, Any, Any]:
        """The tool, the input and the config for the next attempt. An answer gets a stand-in for the tool."""
        if answer is None:
            return self.tool, *self._arguments()
        replayed, args = self._replayed, self.handle.args
        if replayed.channel_writes:
            self._task_config[CONFIGURABLE][WRITE](replayed.channel_writes)
        for asked in interrupts_in(answer.error) if isinstance(answer.error, GraphInterrupt) else ():
            asked.id = replayed.new_ids.get(asked.id, asked.id)
        shown = dict(args) if isinstance(self._input, dict) else args["input"]
        self.sent = {**self._given, "args": shown} if self._is_request else shown
        played = kit.Answer(self._as_output(answer.result) if answer.error is None else None, answer.error)
        played.chunks = replayed.written
        stand_in = tool_answers.StandInTool.of(self.tool, played, self._stream_writer, replayed.times_asked)
        return stand_in, self.sent, self._config

    def earlier_output(self) -> Any:
        """When its node starts over, a tool call that the user approved does not run again.

        A call in its place with other arguments runs and asks anew, apart from the answers meant for the node.
        """
        if self._key not in self._answered_tools:
            return ABSENT
        args, output = self._answered_tools[self._key]
        if self._is_request or (is_whole(args) and same(args, self._args_as_given)):
            unseen.tell(
                f"tool {self.tool.name} keeps its result as its node starts over, since you answered its interrupt. "
                "On the program's own resume it would run again"
            )
            return output
        self.start_over()
        return ABSENT

    # The tools of one node share a scratchpad, where their answers would mix. So an answered tool gets its own.

    def can_answer(self, request: InterruptRequest) -> bool:
        shared = self._task_config[CONFIGURABLE].get(SCRATCHPAD)
        if request.is_static or shared is None or not can_rewind(shared):
            return False
        return self._own_scratchpad is not None or not shared.resume

    def start_over(self) -> list[Any]:
        self._was_answered = True
        if self._own_scratchpad is None:
            self._own_scratchpad = dataclasses.replace(self._task_config[CONFIGURABLE][SCRATCHPAD], resume=[])
        answers: list[Any] = self._own_scratchpad.resume
        return answers

    def keep_answer(self, answer: Any) -> None:
        self._was_answered = True
        self._answers_given.append(answer)
        self._resume_writes = [(RESUME, self._answers_given)]

    def _write(self, writes: list[tuple[str, Any]]) -> None:
        self._resume_writes = [write for write in writes if write[0] == RESUME] or self._resume_writes
        self._task_config[CONFIGURABLE][WRITE]([write for write in writes if write[0] != RESUME])

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        """Spans the call. If the program gets a later interrupt of this tool, its answers are saved for the resume."""
        try:
            yield
        except GraphInterrupt:
            if self._resume_writes:
                self._task_config[CONFIGURABLE][WRITE](self._resume_writes)
            raise
        finally:
            self.handle.let_go()


def _own_arguments(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    if hasattr(tool, "_filter_injected_args"):
        return dict(tool._filter_injected_args(given))
    return {key: part for key, part in given.items() if key in tool.args}


def _function_of(tool: BaseTool, *, is_async: bool) -> Any:
    """A tool has a function, a coroutine or both, or else is a subclass with its own methods."""
    if hasattr(tool, "func") and hasattr(tool, "coroutine"):
        return (is_async and tool.coroutine) or tool.func or tool.coroutine
    return tool._arun if is_async and type(tool)._arun is not BaseTool._arun else tool._run
