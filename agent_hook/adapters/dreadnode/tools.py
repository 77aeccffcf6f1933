"""Tool calls: held after the program's own hooks, and before dreadnode words a result or an error for the model."""

import asyncio
import copy
import functools
import inspect
import json
import os
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Any

from dreadnode.agents import tools as dreadnode_tools
from dreadnode.agents.tools import Tool
from dreadnode.generators.exceptions import Stop
from dreadnode.generators.message import Message

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.messages import (
    make_message,
    read_arguments,
    refusing_invalid,
    show_message,
)
from agent_hook.adapters.dreadnode.record import AgentCall, AgentRecord
from agent_hook.capture.edits import build, edit
from agent_hook.capture.locations import is_program_file
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.control import catalog, stops
from agent_hook.engine.answer import Answer
from agent_hook.engine.calls import Call
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.position import current_call
from agent_hook.process import switch
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

_UNKNOWN = dict.fromkeys(
    ("set args", "set result", "return", "raise", "retry"),
    "the agent has no such tool; `break model after` holds the reply, where the name can be mended",
)


def install() -> None:
    without = "hold, edit or skip its tool calls"
    require = functools.partial(ABILITIES.require, without=without, loses=("replay",))
    if not (require(Tool, "handle_tool_call") and require(dreadnode_tools, "current_tool_call")):
        return
    if "_type_adapter" not in Tool.__private_attributes__:
        ABILITIES.lose("Tool._type_adapter", without, ("replay",))
        return

    @patch(Tool, "handle_tool_call")
    def _(original: Any) -> Any:
        async def handle_tool_call(self: Any, tool_call: Any, *rest: Any, **options: Any) -> Any:
            call = _new_call(self, tool_call)

            def handle(tool: Any, asked: Any) -> Any:
                return original(tool, asked, *rest, **options)

            return await (handle(self, tool_call) if call is None else call.handle(handle))

        return handle_tool_call


@shielded
def _new_call(tool: Any, asked: Any) -> "ToolCall | None":
    session = switch.session()
    return None if session is None else ToolCall(session.enclosing_call(), tool, asked)


def _show_arguments(asked: Any) -> dict[str, Any]:
    given = read_arguments(asked.arguments)
    return given if isinstance(given, dict) else {"raw": given}


def _validated(tool: Any, arguments: Any) -> Any:
    return (arguments if tool._type_adapter is None else tool._type_adapter.validate_python(arguments)) or {}


async def _run(tool: Any, arguments: Any) -> Any:
    if inspect.iscoroutinefunction(tool.fn):
        result = tool.fn(**arguments)
    else:
        result = await asyncio.to_thread(tool.fn, **arguments)
    return await result if inspect.isawaitable(result) else result


class ToolCall(AgentCall):
    def __init__(self, parent: Call, tool: Any, asked: Any) -> None:
        super().__init__(parent, "tool", tool.wire_name, _show_arguments(asked))
        self._tool, self._asked = tool, asked
        self._message: Any = None
        """What the tool returned, if that was a whole message."""
        self._unedited: Any = None
        self._output_file: str | None = None
        self._raised: BaseException | None = None
        self.function = getattr(tool.fn, "func", tool.fn)
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        if code is not None and is_program_file(code.co_filename):
            self.where = f"{code.co_filename}:{code.co_firstlineno}"
        # dreadnode gets a stand-in with nothing to check, so that bad arguments can be held and mended too.
        self._stand_in = copy.copy(tool)
        self._stand_in._type_adapter = None
        self._bare_request = _with_arguments(asked, "{}")
        if self.record is not None:
            self.record.handled.append(asked)

    async def handle(self, original: Any) -> Any:
        stand_in, self._stand_in = self._stand_in, None
        stand_in.fn = self._outcome
        try:
            message, stops_the_run = await original(stand_in, self._bare_request)
        except BaseException as error:
            self.end(error)
            raise
        self._note_output_file(message)
        self.end(self._raised)
        self._raised = None
        return message, stops_the_run

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """It ends only once its result is worded: parallel results reach the prompt in that order, also in a replay."""
        current_call.set(self._outer)
        self._raised = error

    async def _outcome(self) -> Any:
        result = await self.run_async(self._invoke)
        if self._message is None or not isinstance(result, dict):
            return result
        return self._message if result is self._unedited else self.as_message(result)

    async def _invoke(self) -> Any:
        asked = _with_arguments(self._asked, json.dumps(self.args)) if self.args_edited else self._asked
        arguments = _validated(self._tool, json.loads(asked.arguments))
        token = dreadnode_tools.current_tool_call.set(asked)
        try:
            result = await _run(self._tool, arguments)
        finally:
            dreadnode_tools.current_tool_call.reset(token)
        if isinstance(result, Stop):
            raise result
        return result

    def succeed(self, result: Any) -> str:
        self._message = result if isinstance(result, Message) else None
        if self._message is not None:
            self._unedited = result = shielded(show_message)(result) or result
        return super().succeed(result)

    def as_message(self, shown: Any) -> Any:
        return make_message(shown, ("result",), self._message.metadata)

    def check_result(self, result: Any) -> None:
        if self._message is not None and isinstance(result, dict):
            self.as_message(result)

    def site(self, stop: stops.Stop) -> CallSite:
        return _ResultSite(self, stop)

    def check_arguments(self, edited: dict[str, Any]) -> None:
        with refusing_invalid(("args",)):
            _validated(self._tool, copy.deepcopy(edited))

    @shielded
    def _note_output_file(self, message: Any) -> None:
        """A long result goes to a file named after the time, and that name goes into the next prompt."""
        recorded, self._output_file = self._output_file, message.metadata.get("output_file")
        if self.is_replayed and recorded and self._output_file:
            message.content = message.content.replace(os.path.basename(self._output_file), os.path.basename(recorded))
            message.metadata["output_file"] = self._output_file = recorded

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        if error is None and self._message is not None and isinstance(self.result, dict):
            described["metadata"] = keep(self._message.metadata)
        return described | ({"output_file": keep(self._output_file)} if self._output_file else {})

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        answer = super().revive(result, described, failure)
        if "metadata" in described:
            answer.result = make_message(answer.result, ("result",), restore(described["metadata"], "result"))
        if "output_file" in described:
            self._output_file = restore(described["output_file"], "result")
        return answer


class _ResultSite(CallSite):
    call: ToolCall

    def new_result(self, value: Json) -> Any:
        """Any value will do, whatever the tool returns: the model only gets its text."""
        result = build(value, Any, ("result",))
        self.call.check_result(result)
        return result

    def write(self, path: Path, value: Json) -> None:
        if path[0] == "result":
            self.call.check_result(edit(self.call.result, path, value, in_place=False))
        super().write(path, value)


def _with_arguments(asked: Any, text: str) -> Any:
    return asked.model_copy(update={"function": asked.function.model_copy(update={"arguments": text})})


async def show_unknown(record: AgentRecord, event: Any) -> None:
    """A call of a tool that the model made up, which dreadnode has already turned down."""
    call = _unknown_call(record, event)
    if call is not None:
        try:
            await call.hold_async("before")
            await call.hold_async(call.fail(event.error))
        except BaseException as error:
            call.end(error)
            raise
        call.end(event.error)


@shielded
def _unknown_call(record: AgentRecord, event: Any) -> AgentCall | None:
    asked = event.tool_call
    if record.step is None or _find_tool(record.agent, asked.name) is not None:
        return None
    call = AgentCall(record.step, "tool", asked.name, _show_arguments(asked))
    call.refusals = _UNKNOWN
    call.begin()
    call.is_observed = True  # A replay lets dreadnode turn it down again. Set late, since no tool runs to warn of.
    record.handled.append(asked)
    return call


def unskippable(agent: Any) -> str | None:
    own = [tool.wire_name for tool in agent.all_tools if type(tool).handle_tool_call is not Tool.handle_tool_call]
    return f"its tool {own[0]} has a handle_tool_call of its own, which cannot be skipped" if own else None


@shielded
def declare(record: AgentRecord) -> None:
    """In the diagram, and for `tools` and `call`."""
    names = [tool.wire_name for tool in record.agent.all_tools]
    record.draw_tools(names)
    for name in names:
        catalog.add_tool(name, functools.partial(_listed, weakref.ref(record.agent), name))


def _find_tool(agent: Any, name: str) -> Any:
    return next((tool for tool in agent.all_tools if tool.wire_name == name), None)


def _listed(agent: Callable[[], Any], name: str) -> "_ListedTool | None":
    tool = None if (alive := agent()) is None else _find_tool(alive, name)
    return None if tool is None else _ListedTool(tool)


class _ListedTool:
    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def describe(self) -> tuple[str, Any]:
        return self._tool.description, self._tool.parameters_schema

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        with refusing_invalid(("args",)):
            live = _validated(self._tool, args)
        return live, lambda: _run(self._tool, live)
