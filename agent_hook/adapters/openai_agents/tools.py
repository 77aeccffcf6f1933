"""Calls of function tools, which include MCP tools and agents used as tools. Holds lie outside their timeouts."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

from agents.exceptions import ToolTimeoutError
from agents.tool import default_tool_timeout_error_message

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.function_tools import (
    RaisingHandledErrors,
    argument_schema,
    definition_of,
    note_handled,
    parse_arguments,
)
from agent_hook.adapters.openai_agents.handled_errors import revive_handled_error
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval, SdkCall, current_run
from agent_hook.adapters.openai_agents.seams import find
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore, revive_error
from agent_hook.engine.answer import Answer
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_INVOKE = "_invoke_function_tool_with_metadata"
_FORMAT_ERROR = "maybe_invoke_function_tool_failure_error_function"
_OF_A_RESULT = ("_FunctionToolInvocationResult", "_FailureHandlingFunctionToolInvoker")
_RAW = "arguments"


class ToolCall(SdkCall):
    def __init__(self, run: AgentsRun, tool: Any, context: Any, arguments: str) -> None:
        self._approved = run.approved_arguments.pop(context.tool_call_id, None)
        self._text = self._approved or arguments
        parsed = parse_arguments(self._text)
        super().__init__(run, "tool", tool.name, {_RAW: self._text} if parsed is None else parsed)
        self._tool = tool
        self._context = context
        self._is_parsed = parsed is not None
        self.timeout = tool.timeout_seconds
        self.is_agent = self.is_entered = getattr(tool, "_is_agent_tool", False)
        self.failure: Exception | None = None
        """The tool's own error, as opposed to one from `raise`."""
        self.told: dict[str, Any] | None = None
        """What the SDK made of that error for the model, unless it ends the run."""
        self.awaits_approval = context.tool_call_id in run.waiting_agent_tools
        """Whether the nested run of this agent has stopped for an approval."""
        self.function = getattr(tool, "__wrapped__", None)
        self.defined_at = definition_of(tool) or self.defined_at
        if self.awaits_approval:
            self.refuse("this call resumes the agent's run where it waited for an approval", "set args", "return")

    def argument_types(self) -> Any:
        return argument_schema(self._tool) if self._is_parsed else Any

    def result_type(self) -> Any:
        return getattr(self._tool, "output_json_schema", None) or Any

    def arguments(self) -> str:
        if self.args_edited:
            is_raw = not self._is_parsed and self.args.keys() == {_RAW} and isinstance(self.args[_RAW], str)
            self._text = self.args[_RAW] if is_raw else json.dumps(self.args)
        if self.args_edited or self._approved:
            self._context.tool_arguments = self._text
            self._context._function_tool_arguments = None  # What the SDK parsed for `needs_approval`.
        return self._text

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        return described | {"told": keep(self.told)} if error is not None and error is self.failure else described

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if failure is None or "told" not in described:
            return super().revive(result, described, failure)
        self.told = restore(described["told"], "told")
        self.failure = (revive_handled_error if self.told else revive_error)(failure, described.get("error"))
        return Answer(error=self.failure)


class _Invocation:
    """Takes a tool through its stop points, and gives the SDK the outcome in the form that it expects."""

    def __init__(self, sdk: Any, call: ToolCall, original: Callable[..., Any], request: Mapping[str, Any]) -> None:
        self._sdk = sdk
        self._call = call
        self._original = original
        self._request = request
        self._tool, self._context = request["function_tool"], request["context"]
        self._outcome: Any = None

    async def outcome(self) -> Any:
        call = self._call
        try:
            output = await call.run_async(self._attempt)
        except Exception as error:
            failure, call.failure = call.failure, None
            if error is failure and call.told is not None:
                return self._sdk._FunctionToolInvocationResult(**call.told)
            if error is failure or (outcome := await self._as_if_the_tool_raised(error)) is None:
                raise
            return outcome
        if call.failure is None and self._outcome is not None and output is self._outcome.output:
            return self._outcome
        return self._sdk._FunctionToolInvocationResult(output)

    async def _attempt(self) -> Any:
        call, waiting = self._call, self._call.run_record.waiting_agent_tools
        self._outcome = call.failure = call.told = None
        waiting.discard(self._context.tool_call_id)
        tool = _ReportingTimeouts(self._tool) if call.timeout and self._tool.timeout_error_function else self._tool
        try:
            with RaisingHandledErrors(self._tool), call.run_record.running(call):
                request = {**self._request, "function_tool": tool, "arguments": call.arguments()}
                self._outcome = await self._original(**request)
                if self._timed_out():
                    note_handled(self._tool, ToolTimeoutError(call.name, self._tool.timeout_seconds))
            if call.awaits_approval:
                waiting.add(self._context.tool_call_id)
                raise AwaitingApproval
        except Exception as error:
            call.failure = error
            if (told := self._outcome) is not None:
                call.told = {"output": told.output, "is_sdk_generated_error": told.is_sdk_generated_error}
            raise
        return self._outcome.output

    def _timed_out(self) -> bool:
        if self._call.timeout is None or not self._outcome.is_sdk_generated_error:
            return False
        message = default_tool_timeout_error_message(tool_name=self._call.name, timeout_seconds=self._call.timeout)
        return bool(self._outcome.output == message)

    async def _as_if_the_tool_raised(self, error: Exception) -> Any:
        """For `raise`. None when this tool's errors end the run."""
        if not isinstance(self._tool.on_invoke_tool, self._sdk._FailureHandlingFunctionToolInvoker):
            return None
        format_error = inspect.unwrap(getattr(self._sdk, _FORMAT_ERROR))
        text = await format_error(function_tool=self._tool, context=self._context, error=error)
        return None if text is None else self._sdk._FunctionToolInvocationResult(text, is_sdk_generated_error=True)


class _ReportingTimeouts:
    """Stands in for a tool whose own words for a timeout could not be told from a result."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def timeout_error_function(self, context: Any, error: Exception) -> Any:
        note_handled(self._tool, error)
        return self._tool.timeout_error_function(context, error)


def install() -> None:
    without, loses = "see or hold the calls of function tools", ("approve with args",)
    sdk = find("tool", _FORMAT_ERROR, *_OF_A_RESULT, without=without, loses=loses)
    if sdk and (caller := find("run_internal.tool_execution", _INVOKE, without=without, loses=loses)):
        patch(sdk, _FORMAT_ERROR)(_wrap_error_formatter)
        patch(caller, _INVOKE)(lambda original: _wrap_invoke(sdk, original))


def _wrap_error_formatter(original: Any) -> Any:
    async def format_error(**request: Any) -> Any:
        note_handled(request.get("function_tool"), request.get("error"))
        return await original(**request)

    return format_error


def _wrap_invoke(sdk: Any, original: Any) -> Any:
    async def invoke(**request: Any) -> Any:
        call = _new_call(request)
        return await (original(**request) if call is None else _Invocation(sdk, call, original, request).outcome())

    return invoke


@shielded
def _new_call(request: Mapping[str, Any]) -> ToolCall | None:
    run = current_run()
    return None if run is None else ToolCall(run, request["function_tool"], request["context"], request["arguments"])
