import asyncio
import contextlib

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

import agent_hook
from tests.hook.adapters.langgraph_agents.basics import ASK, Log, Scripted, chain, out, thread


class Counted(Scripted):
    def _stream(self, *given, **options):
        out("REAL model")
        return super()._stream(*given, **options)


@tool
def charge(order: str) -> dict:
    "Charges."
    out("REAL charge", order)
    return {"orders": [order]}


@agent_hook.tool
async def notify(text):
    out("REAL notify", text)
    if text == "nobody":
        raise LookupError(text)
    return text


@agent_hook.tool
def pages():
    out("REAL pages")
    yield from "ab"


async def work(state):
    charged = await charge.ainvoke({"order": "A"})
    charged["orders"].append("mine")
    reply = await Counted().ainvoke("hi")
    streamed = [chunk.text async for chunk in Counted().astream("ho")]
    with contextlib.suppress(LookupError):
        await notify("nobody")
    first = interrupt("first?")
    await charge.ainvoke({"order": "A"})
    log = [charged, reply.text, streamed, list(pages()), first, await notify(first)]
    return {"log": [*log, interrupt("second?")]}


async def route(state):
    await notify("routing")
    return interrupt("where?")


async def enter(state):
    return interrupt("start?")


inner = StateGraph(Log).add_node(work).add_node("left", lambda _: {"amount": 1})
inner = inner.add_conditional_edges(START, enter).add_conditional_edges("work", route).compile()


@tool
def pay(order: str) -> str:
    "Asks midway."
    out("REAL reserve", order)
    return interrupt(f"pay {order}?")


@agent_hook.tool
def confirm():
    out("REAL confirm")
    return interrupt("sure?")


@agent_hook.tool
async def consult():
    return interrupt("advice?")


async def twice(state):
    return {"log": [await consult(), interrupt("and you?")]}


async def main():
    graph = chain(Log, ("sub", inner), checkpointer=InMemorySaver())
    out("result", await graph.ainvoke({}, thread("t")))
    graph = chain(Log, ("sub", inner))
    out("result", [chunk async for chunk in graph.astream({}, stream_mode="values")][-1])
    wants = [("pay", {"order": "B"}), ("charge", {"order": "C"})]

    def model(state):
        return {"messages": [Scripted(wants=wants).invoke(state["messages"])]}

    graph = chain(MessagesState, ("model", model), ("tools", ToolNode([pay, charge])), checkpointer=InMemorySaver())
    out("tools", [each.text for each in (await graph.ainvoke(ASK, thread("t")))["messages"][2:]])
    out("plain", await chain(Log, ("ask", lambda _: {"log": [confirm()]})).ainvoke({}))
    out("plain", await chain(Log, twice).ainvoke({}))


asyncio.run(main())
