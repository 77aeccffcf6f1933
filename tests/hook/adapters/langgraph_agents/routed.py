import operator
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from tests.hook.adapters.langgraph_agents.basics import out, run, thread


class Order(TypedDict, total=False):
    log: Annotated[list, operator.add]
    amount: int
    tier: str


def price(state):
    out("price saw", state)
    return {"amount": 900, "log": ["priced"]}


def noting(name):
    return name, lambda state: {"log": [name]}


builder = StateGraph(Order).add_node(price).add_edge(START, "price")
for name in ("small", "large", "vip"):
    builder.add_node(*noting(name))
builder.add_conditional_edges(
    "price", lambda state: "vip" if state["tier"] == "gold" else "large" if state["amount"] > 500 else "small"
)
graph = builder.compile(checkpointer=InMemorySaver())
for name in "abcd":
    run(graph, {"log": ["start"], "tier": "plain"}, thread(name))
    out("saved", graph.get_state(thread(name)).values)
