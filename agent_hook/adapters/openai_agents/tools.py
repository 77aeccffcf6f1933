"""Calls of function tools, which include MCP tools and agents used as tools. Holds lie outside their timeouts."""

import functools
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any

from agents import tool as sdk
from agents.exceptions import ToolTimeoutError
from agents.tool import FunctionTool, _FailureHandlingFunctionToolInvoker
from agents.tool import _FunctionToolInvocationResult as Outcome
from agents.tool_context import ToolContext

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.function_tools import argument_schema, definition_of
from agent_hook.adapters.openai_agents.handled_errors import RaisingHandledErrors, ReplayedError, note_handled
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval, current_run
from agent_hook.kit import values

_Invoke = Callable[..., Awaitable[Outcome]]
_WITHOUT = "see or hold the calls of function tools"
_RESUMES = "this call resumes the agent's run where it waited for an approval"
_RAW = "arguments"
"""The one argument that is shown when the model's arguments are not a JSON object."""


class ToolCall:
    def __init__(self, run: AgentsRun, tool: FunctionTool, context: ToolContext[Any], arguments: str) -> None:
        self._run = run
        self._tool = tool
        self._context = context
        self._approved = run.approved_arguments.pop(context.tool_call_id, None)
        self._text = self._approved or arguments
        self._parsed = kit.parse_arguments(self._text)
        self._outcome: Outcome | None = None
        """What the SDK made of the latest attempt. After a handled error, that is the text for the model."""
        self._failure: Exception | None = None
        """The tool's own error, as opposed to one from `raise`."""
        self.is_agent: bool = getattr(tool, "_is_agent_tool", False)
        self.awaits_approval = context.tool_call_id in run.waiting_agent_tools
        """Whether the nested run of this agent has stopped for an approval."""

    def describe(self) -> kit.Tool:
        tool, replayed = self._tool, ReplayedError()
        return kit.Tool(
            tool.name,
            {_RAW: self._text} if self._parsed is None else self._parsed,
            owner=self,
            function=getattr(tool, "__wrapped__", None),
            where=definition_of(tool),
            schema=Any if self._parsed is None else lambda: argument_schema(tool),
            returns=getattr(tool, "output_json_schema", None) or Any,
            refuses=dict.fromkeys(("set args", "return"), _RESUMES) if self.awaits_approval else {},
            args_warning=_unjudged_by(tool),
            timeout=tool.timeout_seconds,
            is_agent=self.is_agent,
            errors=replayed.errors(),
            effects=kit.Effects(self._keep_handling, functools.partial(self._restore_handling, replayed)),
        )

    async def outcome(self, call: kit.Handle, invoke: _Invoke) -> Outcome:
        try:
            output = await call.acall(lambda args: self._attempt(invoke, args if call.args_edited else None))
        except Exception as error:
            failure, self._failure = self._failure, None
            outcome = self._outcome if error is failure else await self._as_if_the_tool_raised(error)
            if outcome is None:
                raise
            return outcome
        if self._failure is None and self._outcome is not None and output is self._outcome.output:
            return self._outcome
        return Outcome(output)

    async def _attempt(self, invoke: _Invoke, edited: dict[str, Any] | None) -> Any:
        run, tool = self._run, self._tool
        self._outcome = self._failure = None
        run.waiting_agent_tools.discard(self._context.tool_call_id)
        run.running_tools += 1
        try:
            with RaisingHandledErrors(tool):
                watched = _ReportingTimeouts(tool) if tool.timeout_seconds and tool.timeout_error_function else tool
                self._outcome = outcome = await invoke(function_tool=watched, arguments=self._arguments(edited))
                self._note_timeout(outcome)
            if self.awaits_approval:
                run.waiting_agent_tools.add(self._context.tool_call_id)
                raise AwaitingApproval
        except Exception as error:
            self._failure = error
            raise
        finally:
            run.running_tools -= 1
        return outcome.output

    def _arguments(self, edited: dict[str, Any] | None) -> str:
        if edited is not None:
            is_raw = self._parsed is None and edited.keys() == {_RAW} and isinstance(edited[_RAW], str)
            self._text = edited[_RAW] if is_raw else json.dumps(edited)
        if edited is not None or self._approved:
            self._context.tool_arguments = self._text
            self._context._function_tool_arguments = None  # The SDK has parsed the old ones for `needs_approval`.
        return self._text

    def _note_timeout(self, outcome: Outcome) -> None:
        name, seconds = self._tool.name, self._tool.timeout_seconds
        if seconds is None or not outcome.is_sdk_generated_error:
            return
        if outcome.output == sdk.default_tool_timeout_error_message(tool_name=name, timeout_seconds=seconds):
            note_handled(self._tool, ToolTimeoutError(name, seconds))

    async def _as_if_the_tool_raised(self, error: Exception) -> Outcome | None:
        """For `raise`. It returns None when this tool's errors end the run."""
        if not isinstance(self._tool.on_invoke_tool, _FailureHandlingFunctionToolInvoker):
            return None
        format_error = inspect.unwrap(sdk.maybe_invoke_function_tool_failure_error_function)
        text = await format_error(function_tool=self._tool, context=self._context, error=error)
        return None if text is None else Outcome(text, is_sdk_generated_error=True)

    def _keep_handling(self, error: BaseException | None) -> kit.Kept:
        if error is None or error is not self._failure:
            return {}
        return {"told": values.keep(self._outcome and vars(self._outcome))}

    def _restore_handling(self, replayed: ReplayedError, kept: kit.Kept) -> None:
        if "told" in kept:
            told = values.restore(kept["told"], "told")
            self._failure, self._outcome = replayed.error, told and Outcome(**told)
        if self._outcome is None:
            replayed.require_exact()


def _unjudged_by(tool: FunctionTool) -> str | None:
    judges = [name for name in ("needs_approval", "tool_input_guardrails") if getattr(tool, name, None)]
    return f"{' and '.join(judges)} judged the model's arguments, and will not see this edit" if judges else None


class _ReportingTimeouts:
    """Stands in for a tool whose own words for a timeout could not be told from a result."""

    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def timeout_error_function(self, context: ToolContext[Any], error: Exception) -> object:
        note_handled(self._tool, error)
        return self._tool.timeout_error_function and self._tool.timeout_error_function(context, error)


@adapter.patch(sdk, "maybe_invoke_function_tool_failure_error_function", without=_WITHOUT)
def _wrap_error_formatter(original: Callable[..., Awaitable[str | None]]) -> Callable[..., Awaitable[str | None]]:
    async def format_error(**request: Any) -> str | None:
        note_handled(request.get("function_tool"), request.get("error"))
        return await original(**request)

    return format_error


@adapter.patch("agents.run_internal.tool_execution", "_invoke_function_tool_with_metadata", without=_WITHOUT)
def _wrap_invoke(original: _Invoke) -> _Invoke:
    async def invoke(**request: Any) -> Outcome:
        def describe() -> kit.Tool | None:
            if (run := current_run()) is None:
                return None
            return ToolCall(run, request["function_tool"], request["context"], request["arguments"]).describe()

        if (call := kit.prepare(describe)) is None:
            return await original(**request)
        tool_call: ToolCall = call.owner
        return await tool_call.outcome(call, functools.partial(original, **request))

    return invoke
