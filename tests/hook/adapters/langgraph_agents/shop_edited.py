from langgraph.graph import MessagesState

from tests.hook.adapters.langgraph_agents.basics import chain, out
from tests.hook.adapters.langgraph_agents.shop import ask, model, pay


def first(state):
    return {"messages": [model.invoke(state["messages"])]}


def second(state):
    return {"messages": [("user", str(pay.invoke({"amount": 5})))]}


def third(state):
    return {"messages": [model.invoke(state["messages"]), *model.stream("skipped")]}


class Chat(MessagesState):
    tier: str


result = chain(Chat, first, second, third).invoke(ask("hi") | {"tier": "none"})
out(result["tier"], [each.text for each in result["messages"]])
