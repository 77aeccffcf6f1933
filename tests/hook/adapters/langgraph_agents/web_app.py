import socket

import uvicorn
from fastapi import FastAPI
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.hook.adapters.langgraph_agents.agent import agent
from tests.hook.adapters.langgraph_agents.basics import ASK, out, thread

app, saver = FastAPI(), InMemorySaver()


async def respond(order, given):
    graph = agent(order, middleware=[HumanInTheLoopMiddleware({"refund": True})], checkpointer=saver, name="refunds")
    result = await graph.ainvoke(given, thread(order))
    return "needs approval" if "__interrupt__" in result else result["messages"][-1].text


@app.post("/refunds/{order}")
async def request_refund(order: str):
    return await respond(order, ASK)


@app.post("/refunds/{order}/approve")
async def approve(order: str):
    return await respond(order, Command(resume={"decisions": [{"type": "approve"}]}))


listener = socket.create_server(("127.0.0.1", 0))
out("port", listener.getsockname()[1])
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
