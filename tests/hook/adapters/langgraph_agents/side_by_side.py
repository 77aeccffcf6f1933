"""One subgraph, three times at once: from a node's own code, and then as a node that is sent three inputs."""

import asyncio

from langgraph.graph import START, StateGraph
from langgraph.types import Send

from tests.hook.adapters.langgraph_agents.basics import Log, chain

TOPICS = ("pgvector", "Qdrant", "db")


class Topic(Log):
    topic: str


async def search(state):
    await together.wait()
    return {}


async def write(state):
    await together.wait()
    return {"topic": state["topic"].upper()}


async def fan_out(state):
    await asyncio.gather(*(worker.ainvoke({"topic": topic}) for topic in TOPICS))
    return {"log": ["done"]}


together = asyncio.Barrier(len(TOPICS))
worker = chain(Topic, search, write)
builder = StateGraph(Log).add_node(fan_out).add_node("sent", worker).add_edge(START, "fan_out")
builder.add_conditional_edges("fan_out", lambda state: [Send("sent", {"topic": topic}) for topic in TOPICS])
asyncio.run(builder.compile().ainvoke({"log": []}))
