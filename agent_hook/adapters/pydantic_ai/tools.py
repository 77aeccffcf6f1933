"""Tool calls: held inside the program's own hooks, and outside the tool's timeout."""

import copy
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.exceptions import CallDeferred
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import ToolsetTool
from pydantic_ai.usage import RunUsage

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai import deferred
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.context_uses import ContextUses, Use, noting, revive_uses
from agent_hook.adapters.pydantic_ai.function_tools import complaint, function_schema
from agent_hook.adapters.pydantic_ai.record import AgentCall, AgentRecord, record_of
from agent_hook.adapters.pydantic_ai.requests import read_arguments
from agent_hook.api.functions import Function
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.engine.answer import Answer
from agent_hook.engine.calls import Call
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_EDITS = ("set args", "set result", "return", "raise", "retry")
_REJECTED = dict.fromkeys(
    _EDITS, "Pydantic AI has already rejected this call; `break model after` holds the reply, where it can be mended"
)


def install() -> None:
    if ABILITIES.require(
        ToolManager, "_raw_execute", without="edit or skip its tool calls", loses=_EDITS, still_holds=True
    ):
        patch(ToolManager, "_raw_execute")(_executing)
    if ABILITIES.require(ToolManager, "execute_tool_call", without="show tool calls that fail validation"):
        patch(ToolManager, "execute_tool_call")(_observing)


def _executing(original: Any) -> Any:
    """Lends the manager another toolset, so that it counts and words a retry only once the user has let it pass."""

    async def _raw_execute(self: Any, validated: Any, *rest: Any, **options: Any) -> Any:
        return await original(_with_held_toolset(self, validated) or self, validated, *rest, **options)

    return _raw_execute


@shielded
def _with_held_toolset(manager: Any, validated: Any) -> Any:
    record = record_of(validated.ctx)
    if record is None or validated.tool.tool_def.kind == "output":
        return None
    lent = copy.copy(manager)
    lent.toolset = _HeldToolset(manager.toolset, record, validated.call)
    return lent


class _HeldToolset:
    def __init__(self, toolset: Any, record: AgentRecord, asked: Any) -> None:
        self._toolset = toolset
        self._record = record
        self._asked = asked

    def __getattr__(self, name: str) -> Any:
        return getattr(self._toolset, name)

    async def call_tool(self, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Any:
        call = shielded(ToolCall)(self._record, name, args, ctx, tool)
        if call is None:
            return await self._toolset.call_tool(name, args, ctx, tool)
        try:
            return await call.run_async(lambda: call.invoke(self._toolset))
        except CallDeferred as deferral:
            if ctx.tool_call_id not in self._record.approved_by_hand:
                raise
            return await deferred.hold_after_approval(self._record, self._asked, deferral)


@dataclass
class _ToolAnswer(Answer):
    uses: list[Use] = field(default_factory=list)
    delegated: RunUsage | None = None
    """What the agents that it ran added to its run's usage."""


class ToolCall(AgentCall):
    def __init__(
        self, record: AgentRecord, name: str, args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> None:
        super().__init__(record, "tool", name, args, _parent(record))
        self._tool = tool
        self._uses = ContextUses(ctx)
        self._recorded: _ToolAnswer | None = None
        self._validation_context = ctx.validation_context
        self.timeout = tool.tool_def.timeout or getattr(tool.toolset, "timeout", None)
        if (schema := function_schema(tool)) is not None:
            self.function = schema.function
            self._signature: Function | None = Function("tool", name, schema.function)
            self.where = self._signature.defined_at
        else:
            self._signature = None

    def argument_types(self) -> Any:
        if self._signature is None or not self.args.keys() <= set(self._signature.named):
            return self._tool.tool_def.parameters_json_schema
        types = self._signature.argument_types()
        if function_schema(self._tool).takes_ctx:
            del types[self._signature.named[0]]
        return types

    def result_type(self) -> Any:
        return self._signature.hints.get("return", Any) if self._signature else Any

    def check_arguments(self, edited: dict[str, Any]) -> None:
        # Validated arguments need not pass a second time, as with an alias; then their types alone must do.
        if self._complaint(self.args) is None and (problem := self._complaint(edited)) is not None:
            raise Refused(problem)

    @shielded
    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is None and error is None:
            self.record.charge(RunUsage(tool_calls=1))
        super().end(error)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if not isinstance(error, Exception | None):
            return {"uses": self._uses.kept, "cancelled": True} if self._uses.cancels_the_run else {}
        described = super().describe_answer(error) | ({"uses": self._uses.kept} if self._uses.kept else {})
        if self.delegated:
            total = sum(self.delegated, RunUsage())
            described["delegated"] = keep({name: count for name, count in vars(total).items() if count})
        return described

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        outcome = Answer() if "cancelled" in described else super().revive(result, described, failure)
        answer = _ToolAnswer(outcome.result, outcome.error, uses=revive_uses(described.get("uses", [])))
        if "delegated" in described:
            answer.delegated = RunUsage(**restore(described["delegated"], "usage"))
        return answer

    def take_answer(self, answer: Answer) -> str | None:
        if not isinstance(answer, _ToolAnswer):
            return super().take_answer(answer)
        self.is_replayed, self._recorded = True, answer
        return None

    async def invoke(self, toolset: Any) -> Any:
        with noting(self._uses):
            if self.is_replayed and self._recorded is not None:
                return await self._stand_in(self._recorded)
            return await toolset.call_tool(self.name, self.args, self._uses.context, self._tool)

    async def _stand_in(self, answer: _ToolAnswer) -> Any:
        if answer.delegated is not None:
            self._uses.context.usage.incr(answer.delegated)
            self.delegated.append(answer.delegated)
            self.record.charge(answer.delegated)
        await self._uses.repeat(answer.uses)
        if answer.was_left_early:
            await self.run_dry(f"the recording has run dry: tool {self.name} never finished in it")
        if answer.error is not None:
            raise answer.error
        return answer.result

    def _complaint(self, args: dict[str, Any]) -> str | None:
        try:
            self._tool.args_validator.validate_python(args, context=self._validation_context)
        except ValidationError as error:
            return complaint(error)
        return None


class _RejectedCall(AgentCall):
    refusals = _REJECTED

    def begin(self) -> None:
        super().begin()
        # A replay lets Pydantic AI reject it again. Set after the start is recorded, since no tool runs to warn of.
        self.is_observed = True


def _parent(record: AgentRecord) -> Call:
    """A tool may call other tools through the manager."""
    current = record.session.open_call()
    return current if isinstance(current, ToolCall) and current.record is record else record.step or record


def _observing(original: Any) -> Any:
    """Calls that never reach their toolset: bad arguments, or a name that the model made up."""

    async def execute_tool_call(self: Any, validated: Any, *rest: Any, **options: Any) -> Any:
        call = _observed_call(validated)
        if call is None:
            return await original(self, validated, *rest, **options)
        return await call.run_async(lambda: original(self, validated, *rest, **options))

    return execute_tool_call


@shielded
def _observed_call(validated: Any) -> Call | None:
    record = record_of(validated.ctx)
    if record is None or (validated.args_valid and ("return" not in ABILITIES.lost or validated.deferral is not None)):
        return None
    given = read_arguments(validated.call)
    args = given if isinstance(given, dict) else {"raw": given}
    if not validated.args_valid:
        return _RejectedCall(record, "tool", validated.call.tool_name, args, _parent(record))
    call = AgentCall(record, "tool", validated.call.tool_name, args, _parent(record))
    call.refusals = ABILITIES.lost
    return call
