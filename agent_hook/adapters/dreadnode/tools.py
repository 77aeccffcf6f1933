"""Tool calls: held after the program's own hooks, and before dreadnode words a result or an error for the model.

`Tool.handle_tool_call` checks the arguments, runs the function and words its outcome, all in one. To hold between
these, the adapter calls it on two copies of the tool: an outer one that only words, and an inner one that only runs.
"""

import copy
import functools
import inspect
import json
import os
import weakref
from collections.abc import Awaitable
from typing import Any

from dreadnode.agents.agent import Agent
from dreadnode.agents.events import ToolError, ToolStart
from dreadnode.agents.tools import FunctionCall, Tool, ToolCall
from dreadnode.generators.exceptions import Stop
from dreadnode.generators.message import Message

from agent_hook import kit
from agent_hook.adapters.dreadnode.adapter import ADAPTER
from agent_hook.adapters.dreadnode.messages import make_message, read_arguments, refusing_invalid, show_message
from agent_hook.adapters.dreadnode.watched_run import CONTROL_FLOW, WatchedRun, run_around
from agent_hook.kit.values import Json, build, keep, restore, revive

_WITHOUT = "hold, edit or skip its tool calls"
_handle_unseen: Any = getattr(Tool, "handle_tool_call", None)
_UNKNOWN = dict.fromkeys(
    ("set args", "set result", "return", "raise", "retry"),
    "the agent has no such tool; `break model after` holds the reply, where the name can be mended",
)


def _handling(original: Any) -> Any:
    async def handle_tool_call(self: Tool, tool_call: ToolCall, *rest: Any, **options: Any) -> Any:
        use = _ToolUse(self, tool_call)
        if (call := kit.prepare(use.describe)) is None:
            return await original(self, tool_call, *rest, **options)
        try:
            return await use.make(call, *rest, **options)
        finally:
            call.let_go()

    return handle_tool_call


if "_type_adapter" in Tool.__private_attributes__:
    ADAPTER.patch(Tool, "handle_tool_call", without=_WITHOUT, loses=("replay",))(_handling)
else:
    ADAPTER.lose("Tool._type_adapter", _WITHOUT, ("replay",))


async def _run(tool: Tool, asked: ToolCall, *rest: Any, **options: Any) -> Any:
    """Lets dreadnode check the arguments and call the function, and gives that function's own outcome."""
    outcomes: list[Any] = []

    async def note_awaited(pending: Awaitable[Any]) -> str:
        try:
            outcomes.append(await pending)
        except Stop as stop:
            outcomes.append(stop)
        return ""

    def note(**arguments: Any) -> str | Awaitable[str]:
        try:
            outcomes.append(tool.fn(**arguments))
        except Stop as stop:
            outcomes.append(stop)
        return note_awaited(outcomes.pop()) if inspect.isawaitable(outcomes[0]) else ""

    async def note_async(**arguments: Any) -> str:
        return await note_awaited(tool.fn(**arguments))

    runner = copy.copy(tool)
    runner.fn, runner.catch = note_async if inspect.iscoroutinefunction(tool.fn) else note, False
    await _handle_unseen(runner, asked, *rest, **options)
    if isinstance(outcomes[0], Stop):
        raise outcomes.pop()
    return outcomes[0]


@kit.fails_open
def _unjudged_by(agent: Agent) -> str | None:
    has_judge = any(issubclass(ToolStart, hook.event_type) for hook in agent.hooks)
    return "the agent's hooks judged the model's arguments, and will not see this edit" if has_judge else None


class _ToolUse:
    def __init__(self, tool: Tool, asked: ToolCall) -> None:
        self._tool = tool
        self._asked = asked
        self._output_file: str | None = None

    def describe(self) -> kit.Tool:
        name, function = self._tool.wire_name, getattr(self._tool.fn, "func", self._tool.fn)
        has_timeout = getattr(getattr(function, "__self__", None), "timeout", None)
        codec = kit.Codec(
            dump=lambda result: show_message(result) if isinstance(result, Message) else result,
            load=self._edited_result,
            # Any value will do, whatever the tool returns: the model only gets its text.
            from_json=lambda value: self._edited_result(build(value, Any, ("result",))),
            keep=lambda result, _: {"metadata": keep(result.metadata)} if isinstance(result, Message) else {},
            restore=_revive_result,
        )
        return kit.Tool(
            name,
            _show_arguments(self._asked),
            function=function,
            check=functools.partial(_checked, self._tool),
            timeout=f"the timeout of the tool {name}" if has_timeout else None,
            result=codec,
            control_flow=CONTROL_FLOW,
            effects=kit.Effects(self._save, self._restore),
            # Parallel results reach the prompt in the order in which they are worded, so the call lasts until then.
            ends_later=True,
        )

    async def make(self, call: kit.Handle, *rest: Any, **options: Any) -> tuple[Message, bool]:
        self._call = call
        if (run := run_around(call)) is not None:
            run.handled.append(self._asked)
            call.spec.args_warning = _unjudged_by(run.agent)

        def attempt(args: dict[str, Any]) -> Awaitable[Any]:
            asked = _with_arguments(self._asked, json.dumps(args)) if call.args_edited else self._asked
            return _run(self._tool, asked, *rest, **options)

        async def outcome() -> Any:
            return await call.acall(attempt)

        # This copy has no arguments to check, so that bad ones can be held and mended too.
        wording = copy.copy(self._tool)
        wording.fn, wording._type_adapter = outcome, None
        try:
            message, stops_the_run = await _handle_unseen(wording, _with_arguments(self._asked, "{}"), *rest, **options)
        except BaseException as error:
            call.end(error)
            raise
        self._note_output_file(message)
        call.end(call.error)
        return message, stops_the_run

    def _edited_result(self, shown: Any) -> Any:
        """A tool that returned a whole message still returns one after an edit."""
        earlier = self._call.result
        is_message = isinstance(earlier, Message) and isinstance(shown, dict)
        return make_message(shown, ("result",), earlier.metadata) if is_message else shown

    @kit.shielded
    def _note_output_file(self, message: Message) -> None:
        """A long result goes to a file named after the time, and that name goes into the next prompt."""
        recorded, self._output_file = self._output_file, message.metadata.get("output_file")
        if self._call.is_replayed and recorded and self._output_file:
            message.content = message.content.replace(os.path.basename(self._output_file), os.path.basename(recorded))
            message.metadata["output_file"] = self._output_file = recorded

    def _save(self, error: BaseException | None) -> kit.Kept:
        return {"output_file": keep(self._output_file)} if self._output_file else {}

    def _restore(self, kept: kit.Kept) -> None:
        self._output_file = restore(kept["output_file"], "result") if "output_file" in kept else None


def _revive_result(captured: Json, kept: kit.Kept) -> Any:
    result = revive(captured, kept.get("types"), ("result",))
    return make_message(result, ("result",), restore(kept["metadata"], "result")) if "metadata" in kept else result


def _show_arguments(asked: ToolCall) -> dict[str, Any]:
    given = read_arguments(asked.arguments)
    return given if isinstance(given, dict) else {"raw": given}


def _checked(tool: Tool, args: dict[str, Any]) -> dict[str, Any]:
    if tool._type_adapter is not None:
        with refusing_invalid(("args",)):
            tool._type_adapter.validate_python(copy.deepcopy(args))
    return args


def _with_arguments(asked: ToolCall, text: str) -> ToolCall:
    return asked.model_copy(update={"function": asked.function.model_copy(update={"arguments": text})})


def _find_tool(agent: Agent | None, name: str) -> Tool | None:
    return None if agent is None else next((tool for tool in agent.all_tools if tool.wire_name == name), None)


async def show_unknown(run: WatchedRun, event: ToolError) -> None:
    """Records a call of a tool that the model made up, which dreadnode has already turned down."""
    asked = event.tool_call

    def describe() -> kit.Tool | None:
        is_unknown = run.step is not None and _find_tool(run.agent, asked.name) is None
        return kit.Tool(asked.name, _show_arguments(asked), refuses=_UNKNOWN, is_rejected=True) if is_unknown else None

    if (call := kit.prepare(describe, run.step)) is not None:
        run.handled.append(asked)
        await call.before()
        await call.failed(event.error)
        call.end(event.error)


def unskippable(agent: Agent) -> str | None:
    own = [tool.wire_name for tool in agent.all_tools if type(tool).handle_tool_call is not Tool.handle_tool_call]
    return f"its tool {own[0]} has a handle_tool_call of its own, which cannot be skipped" if own else None


@kit.shielded
def declare(run: WatchedRun) -> None:
    """Puts the agent's tools into the diagram, and lists them for `tools` and `call`."""
    names = [tool.wire_name for tool in run.agent.all_tools]
    run.diagram.draw_tools(run.handle, names)
    run.handle.offer_tools(_listed(weakref.ref(run.agent), name) for name in names)


def _listed(agent: weakref.ref[Agent], name: str) -> kit.ToolInfo:
    def call(tool: Tool, args: dict[str, Json]) -> Awaitable[Any]:
        return _run(tool, ToolCall(id="by-hand", function=FunctionCall(name=name, arguments=json.dumps(args))))

    return kit.ToolInfo(
        name,
        find=lambda: _find_tool(agent(), name),
        describe=lambda tool: (tool.description, tool.parameters_schema),
        call=call,
        validate=_checked,
    )
