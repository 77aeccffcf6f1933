"""Modes: plain (on Bedrock), openai, state, confirm, timeout, swarm, team, local, gate, stored."""

import os
import sys

import shop
from strands import Agent, ToolContext, tool
from strands.hooks import BeforeNodeCallEvent
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, Swarm
from strands.session import FileSessionManager

MODE = sys.argv[1]


@tool(context=True)
def refund(order: str, amount: float, tool_context: ToolContext) -> str:
    """Pays money back, and remembers it."""
    if MODE == "confirm" and tool_context.interrupt("approval", reason={"amount": amount}) != "yes":
        raise PermissionError("not approved")
    tool_context.agent.state.set("refunded", amount)
    return shop.refund(order, amount)


class Local(OpenAIModel):
    async def stream(self, messages, *_, **__):
        asks = len(messages) == 1
        yield {"messageStart": {"role": "assistant"}}
        if asks:
            yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "1", "name": "file_receipt"}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": "{}"}} if asks else {"text": "All done."}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if asks else "end_turn"}}


@tool
async def file_receipt():
    """Files it."""
    yield "filing"
    yield "filed"


shop.damage_the_adapter()
if MODE == "local":
    model = Local(model_id="local")
elif MODE == "openai":
    model = OpenAIModel(model_id="gpt-4o")
else:
    model = BedrockModel(model_id="us.amazon.nova-pro-v1:0", endpoint_url=os.environ["MODEL_URL"])
tools = [tool(shop.find_order), refund if MODE in ("state", "confirm") else tool(shop.refund)]
tools += [file_receipt] if MODE == "local" else []
saved = FileSessionManager(str(os.getpid()), "stored") if MODE == "stored" else None
clerk = Agent(
    name="clerk", model=model, tools=tools, state={"tier": "basic"}, session_manager=saved, callback_handler=None
)
if MODE == "timeout":
    builder = GraphBuilder()
    builder.add_node(clerk, "pay")
    builder.add_node(Agent(name="writer", model=model, callback_handler=None), "write")
    builder.add_edge("pay", "write")
    print(builder.set_node_timeout(3).set_execution_timeout(3).build()("Refund A7.").results["write"].result)
elif MODE == "gate":
    swarm = Swarm([clerk])
    swarm.hooks.add_callback(BeforeNodeCallEvent, lambda event: event.interrupt("gate"))
    print(swarm("Refund A7.").status)
elif MODE == "swarm":
    print(Swarm([clerk], node_timeout=3, execution_timeout=3)("Refund A7.").results["clerk"].result)
elif MODE == "team":
    print(Agent(name="desk", model=model, tools=[clerk.as_tool()], callback_handler=None)("Refund A7."))
else:
    result = clerk("Refund A7.")
    print(result.stop_reason, result)
print("state", sorted(clerk.state.get().items()))
