from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext

from .chat_models import chat
from .driving import drive, parts

desk = Agent(name="desk", output_type=[str, DeferredToolRequests])


@desk.tool_plain(requires_approval=True)
def refund(amount: int):
    print(f"REAL refund {amount}\n", end="")
    return f"paid {amount}"


@desk.tool
def close(ctx: RunContext):
    print("REAL close\n", end="")
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": "final"})
    return "closed"


for entry in ("run", "run_stream"):
    output, result, _ = drive(entry, desk, "Refund me.", model=chat())
    if isinstance(output, DeferredToolRequests):
        print("asked", [each.tool_name for each in output.approvals], output.metadata)
        past, answers = result.all_messages(), output.build_results(approve_all=True)
        output, result, _ = drive(entry, desk, model=chat(), message_history=past, deferred_tool_results=answers)
    print(output, [part.content for part in parts(result.all_messages()) if part.part_kind == "tool-return"])
