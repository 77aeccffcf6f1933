"""LangChain's tools as tool calls."""

import contextlib
import dataclasses
import functools
import json
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphInterrupt

from agent_hook import catalog, switch
from agent_hook.adapters.abilities import patch
from agent_hook.adapters.langgraph.in_place import InterruptibleCall, can_rewind, rewind
from agent_hook.adapters.langgraph.inquiries import Inquiry
from agent_hook.adapters.langgraph.invocation import invocation_of
from agent_hook.adapters.langgraph.seams import ABILITIES, CONFIGURABLE, SCRATCHPAD, TASK_ID, WRITE
from agent_hook.adapters.langgraph.topology import with_subgraphs
from agent_hook.calls import Call
from agent_hook.capture.schemas import convert
from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.session import Session


class ToolCall(InterruptibleCall):
    """Its result is what the tool returned, without the `ToolMessage` around it."""

    def __init__(self, session: "Session", tool: Any, given: Any, config: Any) -> None:
        self.tool, self.sent, self._given, self._config = tool, given, given, config
        self._is_request = isinstance(given, dict) and given.get("type") == "tool_call"
        self._input = given["args"] if self._is_request else given
        args = tool._filter_injected_args(self._input) if isinstance(self._input, dict) else {"input": self._input}
        super().__init__(session, "tool", tool.name, args)
        self._shown_keys = set(args)
        self._output: Any = ABSENT
        self._shown_output: Any = ABSENT
        self._task_config: Any = ensure_config(config)
        self._own_scratchpad: Any = None
        self._resume_writes: list[Any] = []
        invocation = invocation_of(self)
        self._answered_tools = invocation.thread.run.answered_tools if invocation else {}
        self._key = (self._task_config[CONFIGURABLE].get(TASK_ID), given.get("id")) if self._is_request else None
        self.stands_in_for(getattr(tool, "func", None) or getattr(tool, "coroutine", None))

    def argument_types(self) -> Any:
        return _schema(self.tool) if isinstance(self._input, dict) else Any

    def arguments(self) -> tuple[Any, Any]:
        """The input and the config for the next attempt."""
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
        output = self._output if result is self._shown_output else self._as_output(result)
        if self._own_scratchpad is not None and self._key is not None:
            self._answered_tools[self._key] = output
        return output

    def _as_output(self, result: Any) -> Any:
        if not self._is_request or self._given.get("id") is None or dataclasses.is_dataclass(result):
            return result
        is_blocks = isinstance(result, list) and isinstance(getattr(self._output, "content", None), list)
        content = (
            result if is_blocks or isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        )
        artifact = getattr(self._output, "artifact", None)
        return ToolMessage(content, artifact=artifact, tool_call_id=self._given["id"], name=self.name)

    def earlier_output(self) -> Any:
        """When a sibling's interrupt makes their node start over, a tool that the user approved must not run again."""
        return self._answered_tools.get(self._key, ABSENT) if self._key else ABSENT

    # The tools of one node share a scratchpad, where their answers would mix. So an answered tool gets its own.

    def can_answer(self, inquiry: Inquiry) -> bool:
        shared = self._task_config[CONFIGURABLE].get(SCRATCHPAD)
        return not inquiry.is_static and shared is not None and can_rewind(shared) and not shared.resume

    def start_over(self) -> list[Any]:
        if self._own_scratchpad is None:
            self._own_scratchpad = dataclasses.replace(self._task_config[CONFIGURABLE][SCRATCHPAD], resume=[])
        answers: list[Any] = self._own_scratchpad.resume
        return answers

    def _write(self, writes: list[tuple[str, Any]]) -> None:
        self._resume_writes = [write for write in writes if write[0] == "__resume__"] or self._resume_writes
        self._task_config[CONFIGURABLE][WRITE]([write for write in writes if write[0] != "__resume__"])

    @contextlib.contextmanager
    def keeping_answers(self) -> Iterator[None]:
        """If the program gets a later interrupt of this tool, the answers so far are saved for its resume."""
        try:
            yield
        except GraphInterrupt:
            if self._resume_writes:
                self._task_config[CONFIGURABLE][WRITE](self._resume_writes)
            raise


class _Listed:
    """A `catalog.Tool`."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def describe(self) -> tuple[str, Any]:
        return self._tool.description, _schema(self._tool)

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        tool, schema = self._tool, _schema(self._tool)
        fields = getattr(tool.args_schema, "model_fields", {})
        injected = [key for key, field in fields.items() if field.is_required() and key not in schema["properties"]]
        if injected:
            raise Refused(f"{tool.name} takes {', '.join(injected)} from a running graph, so it cannot run apart")
        convert(args, schema, ("args",))
        is_async_only = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
        return args, functools.partial(tool.ainvoke if is_async_only else tool.invoke, args, {"callbacks": []})


def _schema(tool: Any) -> dict[str, Any]:
    """Closed, unless it says otherwise: LangChain drops an unknown argument without a word."""
    schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
    return {"type": "object", "properties": {}, "additionalProperties": not schema.get("properties"), **schema}


def _list(tool: Any) -> None:
    reference = weakref.ref(tool)
    catalog.add_tool(tool.name, lambda: _Listed(reference()) if reference() is not None else None)


@shielded
def list_tools_of(graph: Any) -> None:
    for each, _ in with_subgraphs(graph, None):
        for node in each.nodes.values():
            for tool in getattr(node.bound, "tools_by_name", {}).values():
                _list(tool)


def install() -> None:
    if ABILITIES.require(BaseTool, "_filter_injected_args", without="show or hold the calls of LangChain's tools"):
        patch(BaseTool, "invoke")(_watch_invoke)
        # The subclasses hand a sync function to a pool. A hold there would take one of its few threads.
        for cls in (BaseTool, StructuredTool, Tool):
            if "ainvoke" in vars(cls):
                patch(cls, "ainvoke")(_watch_ainvoke)


@shielded
def _new_call(tool: Any, given: Any, config: Any) -> ToolCall | None:
    session = switch.session()
    if session is None or _is_counted(session.open_call(), tool, given):
        return None
    _list(tool)
    return ToolCall(session, tool, given, config)


def _is_counted(caller: Call | None, tool: Any, given: Any) -> bool:
    if isinstance(caller, ToolCall):
        return caller.tool is tool and caller.sent is given
    return caller is not None and caller.kind == "tool" and caller.name == tool.name


def _watch_invoke(original: Any) -> Any:
    def invoke(tool: Any, input: Any, config: Any = None, **options: Any) -> Any:
        call = _new_call(tool, input, config)
        if call is None:
            return original(tool, input, config, **options)
        if (earlier := call.earlier_output()) is not ABSENT:
            return earlier

        def attempt() -> Any:
            return call.shown(original(tool, *call.arguments(), **options))

        with call.keeping_answers():
            return call.output(call.run(lambda: call.answering(attempt)))

    return invoke


def _watch_ainvoke(original: Any) -> Any:
    async def ainvoke(tool: Any, input: Any, config: Any = None, **options: Any) -> Any:
        call = _new_call(tool, input, config)
        if call is None:
            return await original(tool, input, config, **options)
        if (earlier := call.earlier_output()) is not ABSENT:
            return earlier

        async def attempt() -> Any:
            return call.shown(await original(tool, *call.arguments(), **options))

        with call.keeping_answers():
            return call.output(await call.run_async(lambda: call.answering_async(attempt)))

    return ainvoke
