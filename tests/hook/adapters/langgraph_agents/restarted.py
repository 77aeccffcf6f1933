import asyncio

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out

orders = iter("AB")


@tool
async def price(order: str) -> str:
    "Gets another order at each attempt."
    out("REAL", order)
    return f"price of {order}"


async def work(state):
    return {"log": [await price.ainvoke({"order": next(orders)}), interrupt("go?")]}


async def read_events():
    builder = StateGraph(Log).add_node(work).add_edge(START, "work")
    graph = builder.add_conditional_edges("work", lambda state: interrupt("end?") and END).compile()
    return [event async for event in graph.astream_events({})][-1]["data"]["output"]


out("result", asyncio.run(read_events()))


async def crowd():
    graph = chain(Log, ("ask", lambda state: {"log": [interrupt(f"crowd {state['amount']}")]}))
    *answered, dropped = [asyncio.create_task(graph.ainvoke({"amount": at})) for at in range(3)]
    out("crowd", [each["log"] for each in await asyncio.gather(*answered)])
    dropped.cancel()


asyncio.run(crowd())
