"""`needs_approval` under `break interrupt`: each call waits where the SDK asks, so no turn is run twice."""

import json
from typing import Any

from agents.items import ToolApprovalItem
from agents.run_context import RunContextWrapper

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents.built_in_tools import request_of
from agent_hook.adapters.openai_agents.function_tools import argument_schema, definition_of, parse_arguments
from agent_hook.adapters.openai_agents.run import AgentsRun, current_run
from agent_hook.adapters.openai_agents.seams import ABILITIES, find
from agent_hook.capture.scalars import safe_text
from agent_hook.engine.approvals import Interrupt, approval_events, hold_interrupts_async
from agent_hook.engine.questions import Event
from agent_hook.errors import Refused
from agent_hook.shield import shielded


class Approval(Interrupt):
    def __init__(self, run: AgentsRun, item: ToolApprovalItem, function_tool: Any = None) -> None:
        parsed = parse_arguments(item.arguments) if item.arguments else None
        prompt = {"tool": item.name, "args": request_of(item.raw_item) if parsed is None else parsed}
        super().__init__(run.step or run, approval_events(function_tool and argument_schema(function_tool)), prompt)
        self.stop.name = safe_text(item.name)
        self.warning = self.call.warning
        tools = [function_tool] if function_tool else [tool for tool in item.agent.tools if tool.name == item.name]
        self._where = next(map(definition_of, tools), None) or self._where
        self.item = item
        self._takes_arguments = function_tool is not None

    def check(self, event: Event) -> None:
        if "args" in event.data and "approve with args" in ABILITIES.lost:
            raise Refused(ABILITIES.lost["approve with args"])
        if "args" in event.data and not self._takes_arguments:
            raise Refused(f"{self.item.name} is not a function tool, so the SDK runs it only as the model asked")


def install() -> None:
    seam = "_FunctionToolBatchExecutor._maybe_execute_tool_approval"
    if sdk := find("run_internal.tool_execution", seam, without="hold the approval of a function tool"):
        patch(sdk._FunctionToolBatchExecutor, "_maybe_execute_tool_approval")(_wrap_function_approval)
    if sdk := find("run_internal.tool_actions", "resolve_approval_status", without="hold a built-in tool's approval"):
        patch(sdk, "resolve_approval_status")(_wrap_built_in_approval)


def _wrap_function_approval(original: Any) -> Any:
    async def decide(executor: Any, *rest: Any, **request: Any) -> Any:
        outcome = await original(executor, *rest, **request)
        item = getattr(outcome, "run_item", None)
        if not isinstance(item, ToolApprovalItem) or (run := current_run()) is None:
            return outcome
        answer = await _ask(run, item, executor.context_wrapper, request.get("func_tool"))
        if answer is None:
            return outcome
        if "args" in answer.data:
            # The SDK rejects a call whose arguments were changed, so they are swapped only as the tool starts.
            context = request["tool_context"]
            context.tool_arguments = run.approved_arguments[context.tool_call_id] = json.dumps(answer.data["args"])
        return await original(executor, *rest, **request)

    return decide


def _wrap_built_in_approval(original: Any) -> Any:
    async def resolve(**request: Any) -> Any:
        status, item = await original(**request)
        if status is None and (run := current_run()) and (answer := await _ask(run, item, request["context_wrapper"])):
            status = answer.type == "approve"
        return status, item

    return resolve


async def _ask(run: AgentsRun, item: ToolApprovalItem, context: Any, function_tool: Any = None) -> Event | None:
    """The user's answer, once the SDK has it. None hands the question to the program."""
    may_be_answered = run.session.gate.is_armed or run.session.answers is not None
    approval = shielded(Approval)(run, item, function_tool) if may_be_answered else None
    [answer] = await hold_interrupts_async([approval]) if approval else [None]
    # Through the base class: a nested run's context would look for the call in a run nested deeper still.
    if answer is not None and answer.type == "approve":
        RunContextWrapper.approve_tool(context, item)
    elif answer is not None:
        RunContextWrapper.reject_tool(context, item, rejection_message=answer.data.get("reason"))
    return answer
