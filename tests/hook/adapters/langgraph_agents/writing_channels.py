import asyncio

from langchain_core.tools import tool
from langgraph.config import get_config

import agent_hook  # noqa: F401 (`AGDBG=1` turns it on)
from tests.hook.adapters.langgraph_agents.basics import Log, chain, out


@tool
def write(line: str) -> str:
    "Changes the state past its result."
    out("REAL write")
    get_config()["configurable"]["__pregel_send"]([("log", [line])])
    return "written"


async def work(state):
    await write.ainvoke({"line": "by the tool"})
    return {"log": ["by the node"]}


out(asyncio.run(chain(Log, work).ainvoke({})))
