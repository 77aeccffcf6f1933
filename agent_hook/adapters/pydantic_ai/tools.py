"""Tool calls: held inside the program's own hooks, and outside the tool's timeout."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.exceptions import CallDeferred
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tool_manager import ToolManager, ValidatedToolCall
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset
from pydantic_ai.usage import RunUsage

from agent_hook import kit
from agent_hook.adapters.pydantic_ai import deferred
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.answers import ERRORS, read_arguments
from agent_hook.adapters.pydantic_ai.function_tools import function_schema
from agent_hook.adapters.pydantic_ai.tool_effects import ToolEffects, charge
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun, run_of
from agent_hook.kit.values import signature_of, type_hints

_REJECTED = dict.fromkeys(
    ("set args", "set result", "return", "raise", "retry"),
    "Pydantic AI has already rejected this call; `break model after` holds the reply, where it can be mended",
)


@ADAPTER.patch(ToolManager, "execute_tool_call", without="show or hold its tool calls")
def _executing(original: Any) -> Any:
    async def execute(self: ToolManager[Any], validated: ValidatedToolCall[Any], *rest: Any, **options: Any) -> Any:
        run = run_of(validated.ctx)
        if run is not None and not validated.args_valid:
            if call := kit.prepare(lambda: _describe_rejected(validated.call), _parent(run)):
                return await call.acall(lambda _: original(self, validated, *rest, **options))
        elif run is not None:
            # The call is held in the toolset, so the manager counts and words a retry only once the user lets it pass.
            self = copy.copy(self)
            self.toolset = _HeldToolset(self.toolset, run, validated.call)
        return await original(self, validated, *rest, **options)

    return execute


@dataclass
class _HeldToolset(WrapperToolset[Any]):
    run: WatchedRun
    asked: ToolCallPart

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        is_output = tool.tool_def.kind == "output"
        call = None if is_output else kit.prepare(lambda: _describe(name, tool_args, ctx, tool), _parent(self.run))
        if call is None:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        try:
            result = await call.acall(lambda args: self.wrapped.call_tool(name, args, ctx, tool))
        except CallDeferred as deferral:
            if ctx.tool_call_id not in self.run.approved_by_hand:
                raise
            return await deferred.hold_after_approval(self.run, self.asked, deferral)
        charge(ctx, RunUsage(tool_calls=1))
        return result


def _parent(run: WatchedRun) -> kit.Handle:
    """A tool may call other tools through the manager."""
    tool = kit.enclosing(ToolEffects)
    return tool if tool is not None and tool.run == run.handle else run.step or run.handle


def _describe_rejected(asked: ToolCallPart) -> kit.Tool:
    """Such a call never reaches its toolset: its arguments are bad, or the model made up its name."""
    given = read_arguments(asked)
    args = given if isinstance(given, dict) else {"raw": given}
    return kit.Tool(asked.tool_name, args, refuses=_REJECTED, is_rejected=True)


def _describe(name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> kit.Tool:
    effects, schema = ToolEffects(ctx), function_schema(tool)

    def hints() -> dict[str, Any]:
        return type_hints(inspect.unwrap(getattr(schema.function, "func", schema.function))) if schema else {}

    def argument_types() -> Any:
        """The function's own types keep an edited argument the object that the function expects."""
        parameters = list(signature_of(schema.function).parameters)[schema.takes_ctx :] if schema else None
        if parameters is None or not args.keys() <= set(parameters):
            return tool.tool_def.parameters_json_schema
        return kit.Fields({parameter: hints().get(parameter, Any) for parameter in parameters})

    def complaint(given: dict[str, Any]) -> kit.Refused | None:
        try:
            tool.args_validator.validate_python(given, context=ctx.validation_context)
        except ValidationError as error:
            return kit.complaint(error)
        return None

    def check(edited: dict[str, Any]) -> None:
        # Validated arguments need not pass a second time, as with an alias. Then their types alone must do.
        if complaint(args) is None and (refusal := complaint(edited)) is not None:
            raise refusal

    return kit.Tool(
        name,
        args,
        owner=effects,
        function=schema.function if schema else None,
        schema=argument_types,
        returns=lambda: hints().get("return", Any),
        check=check,
        timeout=tool.tool_def.timeout or getattr(tool.toolset, "timeout", None),
        errors=ERRORS,
        effects=kit.Effects(effects.save, effects.restore),
        play=effects.play,
    )
