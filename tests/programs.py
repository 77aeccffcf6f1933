"""Agent programs that several test modules run."""

SHOP = '''
import json, logging, sys
from dataclasses import dataclass, field
from decimal import Decimal
import agent_hook

@dataclass
class Rejection:
    reason: str
    severity: int = 1

state = {"attempts": 0, "user": {"tier": "basic"}, "messages": [{"role": "user", "content": "refund order 8812"}]}

@agent_hook.tool
def find_order(order: str) -> dict:
    """Look an order up."""
    return {"order": order, "total": 900}

@agent_hook.tool
def refund(order: str, amount: float) -> dict:
    """Pay money back."""
    print("refunded", order, amount)
    return {"paid": amount}

@agent_hook.model
def ask(messages):
    return {"role": "assistant", "content": "I will refund it", "usage": {"input_tokens": 100, "output_tokens": 20}}

@agent_hook.step
def triage(state):
    state["messages"].append(ask(state["messages"]))
    state["order"] = find_order("8812")

@agent_hook.step
def act(state):
    state["attempts"] += 1
    logging.getLogger("shop").warning("paying %s", state["order"]["total"])
    state["receipt"] = refund(state["order"]["order"], state["order"]["total"])
'''

ONE_RUN = """
with agent_hook.run("support", state=state):
    triage(state)
    act(state)
print("receipt", json.dumps(state["receipt"]), "tier", state["user"]["tier"])
"""

WITH_APPROVAL = """
with agent_hook.run("support", state=state):
    triage(state)
    agent_hook.enter("review", event="FLAG")
    event = agent_hook.wait_for_event({"APPROVE": None, "REJECT": Rejection}, prompt="Refund 900?")
    print("answer", event.type, event.data)
    if event.type == "APPROVE":
        act(state)
"""

TWO_TASKS = """
import asyncio, agent_hook

@agent_hook.tool
async def fetch(who: str, n: int):
    print("fetched", who, n)

async def worker(who):
    for n in range(2):
        await fetch(who, n)

async def main():
    async with agent_hook.run("pair"):
        await asyncio.gather(worker("a"), worker("b"))
        await fetch("main", 0)

asyncio.run(main())
"""
