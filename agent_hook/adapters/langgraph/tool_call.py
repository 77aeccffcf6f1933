"""A call of one of LangChain's tools: its edits, its interrupts, and its answer in a replay."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphInterrupt
from langgraph.store.base import PutOp
from langgraph.types import Interrupt

from agent_hook.adapters.langgraph import tool_answers
from agent_hook.adapters.langgraph.answers import AnswerableCall
from agent_hook.adapters.langgraph.in_place import (
    InterruptibleCall,
    askers_around,
    can_rewind,
    count_for_restart,
    rewind,
)
from agent_hook.adapters.langgraph.interrupt_requests import Inquiry
from agent_hook.adapters.langgraph.invocation import invocation_of
from agent_hook.adapters.langgraph.nodes import NodeCall
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, NAMESPACE, RESUME, RUNTIME, SCRATCHPAD, TASK_ID, WRITE
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.engine.answer import Answer
from agent_hook.engine.position import current_call
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.nesting import past_functions
from agent_hook.protocol.values import ABSENT, Json, is_whole, same
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session


class ToolCall(InterruptibleCall, AnswerableCall):
    """Its result is what the tool returned, without the `ToolMessage` around it."""

    live_attributes = (
        "tool", "sent", "_given", "_input", "_config", "_task_config", "_own_scratchpad", "_context", "_stream_writer",
        "_store",
    )  # fmt: skip

    def __init__(self, session: "Session", tool: Any, given: Any, config: Any) -> None:
        self.tool, self.sent, self._given, self._config = tool, given, given, config
        self._is_request = isinstance(given, dict) and given.get("type") == "tool_call"
        self._input = given["args"] if self._is_request else given
        self._call_id: str | None = given.get("id") if self._is_request else None
        args = _own_arguments(tool, self._input) if isinstance(self._input, dict) else {"input": self._input}
        super().__init__(session, "tool", tool.name, args)
        self._shown_keys = set(args)
        self._output: Any = ABSENT
        self._shown_output: Any = ABSENT
        self._task_config: Any = ensure_config(config)
        self._own_scratchpad: Any = None
        self._resume_writes: list[Any] = []
        self._answers_given: list[Any] = []
        invocation = invocation_of(self)
        self._answered_tools = invocation.thread.run.answered_tools if invocation else {}
        self._args_as_given = capture(self.args)
        self._key = self._place_in_task()
        self._was_answered = False
        runtime = self._task_config[CONFIGURABLE].get(RUNTIME)
        self._context = tool_answers.WatchedContext(getattr(runtime, "context", None))
        self._stream_writer = getattr(runtime, "stream_writer", None)
        self._written: list[Json] = []
        self._channel_writes: list[Json] = []
        self._writes_to_repeat: list[Any] = []
        self._store: Any = getattr(runtime, "store", None)
        self._store_writes: list[Json] = []
        self.times_asked = self._times_to_ask = 0
        """Its calls of `interrupt()`, each of which uses up a place among its node's answers."""
        _count_questions(self._task_config[CONFIGURABLE].get(SCRATCHPAD))
        self.stands_in_for(getattr(tool, "func", None) or getattr(tool, "coroutine", None))

    def _place_in_task(self) -> tuple[Any, ...] | None:
        """The same when LangGraph runs the task again."""
        *_, node = askers_around(self)
        if not isinstance(node, NodeCall):
            return None
        # Some providers number the calls of each reply from nought, so an id alone does not tell two apart.
        alike = (self.name, self._call_id, repr(self._args_as_given)) if self._is_request else (self.name,)
        node.tools_called[alike] += 1
        return self._task_config[CONFIGURABLE].get(TASK_ID), *alike, node.tools_called[alike]

    def argument_types(self) -> Any:
        return schema_of(self.tool) if isinstance(self._input, dict) else Any

    def _arguments(self) -> tuple[Any, Any]:
        self.sent = self._given
        if self.args_edited:
            edited = self.args["input"] if not isinstance(self._input, dict) else self._injected() | self.args
            self.sent = {**self._given, "args": edited} if self._is_request else edited
        if self._own_scratchpad is None:
            return self.sent, self._config
        rewind(self._own_scratchpad, "interrupt_counter")
        own = {SCRATCHPAD: self._own_scratchpad, WRITE: self._write}
        return self.sent, {**self._task_config, CONFIGURABLE: self._task_config[CONFIGURABLE] | own}

    def _injected(self) -> dict[str, Any]:
        return {key: value for key, value in self._input.items() if key not in self._shown_keys}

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
            count_for_restart(self, -1)
        return output

    def _as_output(self, result: Any) -> Any:
        if result is self._shown_output:
            return self._output
        if self._call_id is None or dataclasses.is_dataclass(result) or isinstance(result, ToolMessage):
            return result
        is_blocks = isinstance(result, list) and isinstance(getattr(self._output, "content", None), list)
        content = result if is_blocks else tool_answers.as_content(result)
        artifact = getattr(self._output, "artifact", None)
        return ToolMessage(content, artifact=artifact, tool_call_id=self._call_id, name=self.name)

    # Replay.

    @shielded
    def note_written(self, chunk: Any) -> None:
        self._written.append(keep(chunk))

    @shielded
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

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        if not isinstance(error, Exception | None):
            return described
        output = self._as_output(self.result) if error is None else None
        if isinstance(output, ToolMessage) and output is not self.result and self._call_id is not None:
            # The message's text is the result again, where a redacted key would no longer be seen as one.
            is_safe = is_whole(self.captured_result)
            described["message"] = tool_answers.keep_message(output, self.result, self.name) if is_safe else None
        else:
            described["ids"] = self._ids()
        extras = {
            "handoff": tool_answers.keep_handoff(output),
            "context": self._context.keep_changes(),
            "written": tool_answers.unless_secret(self._written),
            "channel_writes": self._channel_writes,
            "store_writes": self._store_writes,
            "times_asked": self.times_asked,
            "was_answered": self._was_answered,
        }
        return described | {key: part for key, part in extras.items() if part}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        new_ids = {old: new for old, new in zip(described.get("ids", ()), self._ids(), strict=False) if old and new}
        result, described = tool_answers.with_ids([result, described], new_ids)
        if "handoff" in described:
            answer = Answer(tool_answers.restore_handoff(described["handoff"]))
        else:
            answer = super().revive(result, described, failure)
        if "message" in described and self._call_id is not None:
            self._output = tool_answers.restore_message(described["message"], answer.result, self.name, self._call_id)
            self._shown_output = answer.result
        elif "ids" in described and failure is None and described["ids"][0] == self._call_id:
            self._output = self._shown_output = answer.result
        answer.chunks = [restore(each, "stream", at) for at, each in enumerate(described.get("written", ()))]
        self._writes_to_repeat = [tuple(restore(each, "state")) for each in described.get("channel_writes", ())]
        for kept in described.get("store_writes", ()) if self._store else ():
            with contextlib.suppress(Refused):  # The item was not recorded whole. Only a later read can miss it.
                self._store.batch([PutOp(*restore(kept, "store"))])
        if "context" in described:
            self._context.apply(described["context"])
        self._times_to_ask = described.get("times_asked", 0)
        self._was_answered = described.get("was_answered", False)
        return answer

    def performer(self) -> tuple[Any, Any, Any]:
        """The tool, the input and the config for the next attempt."""
        answer = self.take_stand_in()
        if answer is None:
            return self.tool, *self._arguments()
        if writes := self._writes_to_repeat:
            self._writes_to_repeat = []
            self._task_config[CONFIGURABLE][WRITE](writes)
        output = self._as_output(answer.result) if answer.error is None else None
        shown = dict(self.args) if isinstance(self._input, dict) else self.args["input"]
        self.sent = {**self._given, "args": shown} if self._is_request else shown
        given = Answer(output, answer.error, answer.chunks)
        stand_in = tool_answers.StandInTool.of(self.tool, given, self._stream_writer, self._times_to_ask)
        return stand_in, self.sent, self._config

    def earlier_output(self) -> Any:
        """When its node starts over, a tool call that the user approved does not run again.

        A call in its place with other arguments runs and asks anew, apart from the answers meant for the node.
        """
        if self._key not in self._answered_tools:
            return ABSENT
        args, output = self._answered_tools[self._key]
        if self._is_request or (is_whole(args) and same(args, self._args_as_given)):
            return output
        self.start_over()
        return ABSENT

    # The tools of one node share a scratchpad, where their answers would mix. So an answered tool gets its own.

    def can_answer(self, inquiry: Inquiry) -> bool:
        shared = self._task_config[CONFIGURABLE].get(SCRATCHPAD)
        if inquiry.is_static or shared is None or not can_rewind(shared):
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
    def keeping_answers(self) -> Iterator[None]:
        """If the program gets a later interrupt of this tool, the answers so far are saved for its resume."""
        try:
            yield
        except GraphInterrupt:
            if self._resume_writes:
                self._task_config[CONFIGURABLE][WRITE](self._resume_writes)
            raise


def _count_questions(scratchpad: Any) -> None:
    count: Any = getattr(scratchpad, "interrupt_counter", None)
    if count is None or getattr(count, "__module__", None) == __name__:
        return

    def counting() -> Any:
        call = past_functions(current_call.get())
        if isinstance(call, ToolCall):
            call.times_asked += 1
        return count()

    object.__setattr__(scratchpad, "interrupt_counter", counting)


def _own_arguments(tool: Any, given: dict[str, Any]) -> dict[str, Any]:
    if hasattr(tool, "_filter_injected_args"):
        return dict(tool._filter_injected_args(given))
    return {key: part for key, part in given.items() if key in tool.args}


def schema_of(tool: Any) -> dict[str, Any]:
    """Closed, unless it says otherwise: LangChain drops an unknown argument without a word."""
    schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
    return {"type": "object", "properties": {}, "additionalProperties": not schema.get("properties"), **schema}
