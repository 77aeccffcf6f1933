"""Modes: plain (on Bedrock), openai, state, confirm, timeout, swarm, team."""

import os
import sys

import shop
from strands import Agent, ToolContext, tool
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, Swarm

MODE = sys.argv[1]


@tool(context=True)
def refund(order: str, amount: float, tool_context: ToolContext) -> str:
    """Pays money back, and remembers it."""
    if MODE == "confirm" and tool_context.interrupt("approval", reason={"amount": amount}) != "yes":
        raise PermissionError("not approved")
    tool_context.agent.state.set("refunded", amount)
    return shop.refund(order, amount)


shop.damage_the_adapter()
if MODE == "openai":
    model = OpenAIModel(model_id="gpt-4o")
else:
    model = BedrockModel(model_id="us.amazon.nova-pro-v1:0", endpoint_url=os.environ["MODEL_URL"])
tools = [tool(shop.find_order), refund if MODE in ("state", "confirm") else tool(shop.refund)]
clerk = Agent(name="clerk", model=model, tools=tools, state={"tier": "basic"}, callback_handler=None)
if MODE == "timeout":
    builder = GraphBuilder()
    builder.add_node(clerk, "pay")
    builder.add_node(Agent(name="writer", model=model, callback_handler=None), "write")
    builder.add_edge("pay", "write")
    print(builder.set_node_timeout(3).set_execution_timeout(3).build()("Refund A7.").results["write"].result)
elif MODE == "swarm":
    print(Swarm([clerk], node_timeout=3, execution_timeout=3)("Refund A7.").results["clerk"].result)
elif MODE == "team":
    print(Agent(name="desk", model=model, tools=[clerk.as_tool()], callback_handler=None)("Refund A7."))
else:
    result = clerk("Refund A7.")
    print(result.stop_reason, result)
print("state", sorted(clerk.state.get().items()))
