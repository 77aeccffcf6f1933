import asyncio

from langgraph.graph import START, StateGraph
from langgraph.types import TimeoutPolicy

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out, refund


async def pay(state):
    await refund.ainvoke({"order": "1", "amount": 1})


async def stall(state):
    await asyncio.Event().wait()


def timed(node, timeout):
    return StateGraph(Log).add_node("timed", node, timeout=timeout).add_edge(START, "timed").compile()


async def main():
    timeouts = [1, TimeoutPolicy(idle_timeout=1)]
    held = asyncio.gather(*(timed(pay, timeout).ainvoke({"log": []}) for timeout in timeouts))
    await asyncio.to_thread(input)
    for timeout in timeouts:
        try:
            await timed(stall, timeout).ainvoke({"log": []})
        except Exception as error:
            out("stalled", type(error).__name__, error.kind)
    await held
    graph = chain(Log, pay)
    graph.step_timeout = 600
    await graph.ainvoke({"log": []})


asyncio.run(main())
