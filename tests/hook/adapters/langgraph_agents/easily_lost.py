from typing import TypedDict

from langgraph.graph import START, MessagesState, StateGraph

from tests.hook.adapters.langgraph_agents.basics import Scripted, chain, out, refund, run


class Desk(MessagesState):
    tier: str


class Tier(TypedDict):
    tier: str


def quiet(state):
    pass


def whole(state):
    return {"tier": "own", "amount": refund.invoke({"order": "1", "amount": 1})["paid"]}


def asking(state):
    return {"messages": [Scripted().invoke(state["messages"])]}


out(run(chain(Tier, quiet), {"tier": "plain"}))
out(run(chain(Tier, whole), {"tier": "plain"}))
inner = StateGraph(Desk, output_schema=MessagesState).add_node("add", lambda state: {"messages": [("ai", "added")]})
inner = inner.add_node(asking).add_edge(START, "add").add_edge("add", "asking").compile()
result = run(chain(Desk, ("inner", inner)), {"messages": ["keep", "poison"], "tier": "plain"})
out([each.text for each in result["messages"]], result["tier"])
