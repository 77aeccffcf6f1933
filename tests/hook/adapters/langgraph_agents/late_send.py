import asyncio
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.agent import agent
from tests.hook.adapters.langgraph_agents.basics import ASK, Scripted, out, thread


@tool
def pay(order: str) -> str:
    "Asks."
    said = interrupt(f"pay {order}?")
    out("REAL pay")
    return said


async def main():
    approvals = HumanInTheLoopMiddleware({"refund": True})
    asking = create_agent(Scripted(wants=[("pay", {"order": "C"})]), [pay], checkpointer=InMemorySaver())
    for graph in agent("A", "B", middleware=[approvals], checkpointer=InMemorySaver()), asking:
        await graph.ainvoke(ASK, thread("program"))
        out("got", list(await graph.ainvoke(ASK, thread("late"))))
        await asyncio.to_thread(sys.stdin.readline)
        for name in ("program", "late"):
            out("saved", len(graph.get_state(thread(name)).values["messages"]))


asyncio.run(main())
