from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext

from .driving import scripted

desk = Agent(
    scripted(("look", {}), ("refund", {"amount": 900}), ("close", {"account": "a1"})),
    name="desk",
    output_type=[str, DeferredToolRequests],
)


@desk.tool_plain
def look():
    print("looked")
    return "seen"


@desk.tool_plain(requires_approval=True)
def refund(amount: int):
    print("refunded", amount)
    return f"paid {amount}"


@desk.tool
def close(ctx: RunContext, account: str):
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"why": "final"})
    print("closed", account)
    return "closed"


def asked(requests):
    return [call.tool_name for call in requests.approvals + requests.calls]
