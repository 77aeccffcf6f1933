"""`needs_approval` under `break interrupt`: each call waits where the SDK asks, so no turn is run twice."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from agents.items import ToolApprovalItem
from agents.run_context import RunContextWrapper
from agents.tool import FunctionTool

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.built_in_tools import request_of
from agent_hook.adapters.openai_agents.function_tools import argument_schema, definition_of
from agent_hook.adapters.openai_agents.run import AgentsRun, current_run
from agent_hook.kit import unseen

_Decide = Callable[..., Awaitable[object]]
_Resolve = Callable[..., Awaitable[tuple[bool | None, ToolApprovalItem]]]
_EXECUTOR = "agents.run_internal.tool_execution:_FunctionToolBatchExecutor"


def describe_approval(item: ToolApprovalItem, tool: FunctionTool | None = None) -> kit.Approval:
    def check(event: kit.Event) -> None:
        if "args" in event.data and tool is None:
            raise kit.Refused(f"{item.name} is not a function tool, so the SDK runs it only as the model asked")

    parsed = kit.parse_arguments(item.arguments) if item.arguments else None
    candidates = [tool] if tool else [each for each in item.agent.tools if each.name == item.name]
    return kit.Approval(
        str(item.name),
        request_of(item.raw_item) if parsed is None else parsed,
        schema=tool and argument_schema(tool),
        check=check,
        where=next(map(definition_of, candidates), None),
    )


@adapter.patch(_EXECUTOR, "_maybe_execute_tool_approval", without="hold the approval of a function tool")
def _wrap_function_approval(original: _Decide) -> _Decide:
    async def decide(executor: Any, *rest: Any, **request: Any) -> object:
        outcome = await original(executor, *rest, **request)
        item = getattr(outcome, "run_item", None)
        if not isinstance(item, ToolApprovalItem) or (run := current_run()) is None:
            return outcome
        answer = await _ask(run, item, executor.context_wrapper, request.get("func_tool"))
        if answer is None:
            return outcome
        if "args" in answer.data:
            # The SDK rejects a call whose arguments were changed, so they are swapped only as the tool starts.
            text = run.approved_arguments[request["tool_call"].call_id] = json.dumps(answer.data["args"])
            if context := request.get("tool_context"):  # Guardrails and hooks read them here.
                context.tool_arguments = text
        return await original(executor, *rest, **request)

    return decide


@adapter.patch("agents.run_internal.tool_actions", "resolve_approval_status", without="hold a built-in tool's approval")
def _wrap_built_in_approval(original: _Resolve) -> _Resolve:
    async def resolve(**request: Any) -> tuple[bool | None, ToolApprovalItem]:
        status, item = await original(**request)
        if status is None and (run := current_run()) and (answer := await _ask(run, item, request["context_wrapper"])):
            status = answer.type == "approve"
        return status, item

    return resolve


@kit.fails_open
def tell_of_unheld(run: AgentsRun, items: list[ToolApprovalItem]) -> None:
    """A hosted tool's, or one that another process was asked for and that the program resumes undecided."""
    with run.handle.inside():
        for item in items:
            if item.call_id not in run.asked:
                unseen.tell_unheld("interrupt", f"the approval of {item.name}, which the SDK hands to the program")


async def _ask(
    run: AgentsRun, item: ToolApprovalItem, context: RunContextWrapper[Any], tool: FunctionTool | None = None
) -> kit.Event | None:
    """The user's answer, once the SDK has it. None hands the question to the program."""
    place = run.step or run.handle
    run.asked.add(item.call_id)
    approval = kit.shielded(describe_approval)(item, tool) if place.may_hold() or place.is_in_replay else None
    [answer] = await place.ask(approval) if approval else [None]
    # These go through the base class, since a nested run's context would look in a run nested deeper still.
    if answer is not None and answer.type == "approve":
        RunContextWrapper.approve_tool(context, item)
    elif answer is not None:
        RunContextWrapper.reject_tool(context, item, rejection_message=answer.data.get("reason"))
    return answer
