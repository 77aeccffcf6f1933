import asyncio
from typing import TypedDict

from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.basics import chain, out, refund


class Work(TypedDict):
    queue: list
    tries: int
    tier: str


async def work(state):
    order = state["queue"].pop(0)
    state["tries"] += 1
    await refund.ainvoke({"order": order, "amount": 1})
    out("paid", order, interrupt(f"pay {order}?"), state["tier"])
    return {"queue": state["queue"], "tries": state["tries"]}


out(asyncio.run(chain(Work, work).ainvoke({"queue": ["A", "B"], "tries": 0, "tier": "plain"})))
