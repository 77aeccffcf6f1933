from typing import Literal

from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send

import agent_hook  # noqa: F401 (`AGDBG=1` turns it on)
from tests.hook.adapters.langgraph_agents.basics import Log, chain


def jump(target):
    return Command(goto=target)


def declared(state) -> Command[Literal["helped"]]:
    return Command(goto="helped")


def nothing(state):
    return None


builder = StateGraph(Log).add_node(declared).add_node("helped", lambda state: jump("sub"))
builder.add_node("sub", chain(Log, ("leave", lambda state: Command(graph=Command.PARENT, goto="untyped"))))
for name in ("untyped", "fan", "worker", "never"):
    builder.add_node(name, nothing)
builder.add_edge(START, "declared").add_conditional_edges("untyped", lambda state: "fan")
builder.add_conditional_edges("fan", lambda state: [Send("worker", {})], ["worker"])
builder.compile().invoke({})

builder = StateGraph(Log).add_node("only", nothing).add_node("forgotten", nothing)
builder.add_edge(START, "only").compile(name="static").invoke({})
