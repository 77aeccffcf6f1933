import asyncio
import dataclasses
import operator
import time
from typing import Annotated, TypedDict

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send

from tests.hook.adapters.langgraph_agents.basics import Log, out
from tests.hook.adapters.langgraph_agents.shop import ask, model, shop, show


def write(state):
    time.sleep(0.01 * state["amount"])
    return {"log": [model.invoke(f"item {state['amount']}").text]}


class Written(TypedDict):
    log: Annotated[list, operator.add]


inner = StateGraph(Log, output_schema=Written).add_node(write).add_edge(START, "write").compile()
builder = StateGraph(Log).add_node("inner", inner).add_node("write", write)
builder.add_node("sum", lambda state: {"log": [model.invoke(str(state["log"])).text]})
builder.add_conditional_edges(START, lambda _: [Send(to, {"amount": n}) for n in range(4) for to in ("inner", "write")])
graph = builder.add_edge("inner", "sum").add_edge("write", "sum").compile()
out(graph.invoke({}), asyncio.run(graph.ainvoke({})))


@task
def part(n):
    return model.invoke(f"part {n}").text


@entrypoint()
def whole(count):
    return [each.result() for each in [part(n) for n in range(count)]]


out(whole.invoke(3))


@dataclasses.dataclass
class Visit:
    cart: list
    total: int = 0


@tool
def add(item: str, runtime: ToolRuntime) -> Command:
    "Adds."
    out("REAL add")
    runtime.context.cart.append((item, 1))
    runtime.context.total += 1
    return Command(update={"messages": [ToolMessage("added", tool_call_id=runtime.tool_call_id)]})


@tool(response_format="content_and_artifact")
def draw():
    "Draws."
    out("REAL draw")
    return '{ "drawn":1 }', {"pixels": b"\\xff", "size": (1, 2)}


@tool
def delegate() -> str:
    "Asks another agent."
    return shop().invoke(ask('pay {"amount": 2}'))["messages"][-1].text


@tool
def hand_off() -> Command:
    "Hands off."
    out("REAL hand_off")
    return Command(graph=Command.PARENT, goto=[Send("other", {"messages": ["yours"]})])


visit = Visit(cart := [])
show(shop(add, draw, delegate).invoke(ask('add {"item": "tea"} | draw {} | delegate {}'), context=visit))
out(repr(visit), cart is visit.cart)
team = StateGraph(MessagesState).add_node("first", shop(hand_off)).add_node("other", lambda state: state)
show(team.add_edge(START, "first").compile().invoke(ask("hand_off {}")))
