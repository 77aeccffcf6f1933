import asyncio

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import agent_hook
from tests.hook.adapters.langgraph_agents.agent import agent
from tests.hook.adapters.langgraph_agents.basics import ASK, Log, chain, out, thread
from tests.hook.adapters.langgraph_agents.nested import limit, name, stopping

agent_hook.listen()

graph = agent("A", "B", middleware=[HumanInTheLoopMiddleware({"refund": True})], checkpointer=InMemorySaver())
for chunk in graph.stream(ASK, thread("sync")):
    if "__interrupt__" in chunk:
        break
input("first\n")
out("saved", len(graph.get_state(thread("sync")).values["messages"]))

saver = InMemorySaver()
graph = stopping(checkpointer=saver)
asyncio.run(graph.ainvoke({"log": []}, thread("async")))
input("second\n")
out("saved", graph.get_state(thread("async")).values)

graph = chain(Log, limit, checkpointer=saver)
graph.invoke({"log": []}, thread("checked"))
input("checked\n")
out("saved", graph.get_state(thread("checked")).values)

graph = chain(Log, name, checkpointer=saver)
for _ in range(2):
    graph.invoke({"log": []}, thread("gone"))
saver.delete_thread("gone")
input("third\n")


async def resume_before_the_stream_is_closed():
    graph = chain(Log, limit, checkpointer=saver)
    chunks = graph.astream({"log": []}, thread("unread"))
    await anext(chunks)
    await graph.ainvoke(Command(resume={"amount": 2}), thread("unread"))
    return chunks


asyncio.run(resume_before_the_stream_is_closed())
