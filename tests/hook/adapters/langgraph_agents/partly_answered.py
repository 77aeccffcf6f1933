import asyncio

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out, thread


@tool
def confirm() -> str:
    "Asks."
    said = interrupt("tool?")
    out("REAL confirm")
    return said


async def work(state):
    return {"log": [await confirm.ainvoke({}), interrupt("node?"), interrupt("program?")]}


async def main():
    graph = chain(Log, work, checkpointer=InMemorySaver())
    [asked] = (await graph.ainvoke({}, thread("t")))["__interrupt__"]
    out("result", await graph.ainvoke(Command(resume={asked.id: "c"}), thread("t")))


asyncio.run(main())
