from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, Field

from tests.hook.adapters.langgraph_agents.basics import Log, chain, out, thread


class Checked(BaseModel):
    amount: int = Field(900, gt=0)
    notes: Annotated[list, DeltaChannel(lambda old, writes: [*old, *(note for write in writes for note in write)])] = []


def ask(state):
    return {"notes": [f"{interrupt('ok?')} {state.amount}"]}


for durability in ("async", "exit"):
    graph = chain(Checked, ("first", lambda state: {"notes": ["first"]}), ask, checkpointer=InMemorySaver())
    graph.invoke({"amount": 900}, thread("t"), durability=durability)
    out("waiting", graph.get_state(thread("t")).values)
    graph.invoke(Command(resume="yes"), thread("t"), durability=durability)
    history = list(graph.get_state_history(thread("t")))
    out("done", history[0].values)
    assert [each.parent_config for each in history] == [each.config for each in history[1:]] + [None]


class Inner(TypedDict):
    item: str
    private: int


def work(state):
    out("worked", state)


inner = chain(Inner, ("prepare", lambda state: {"private": 1}), work)
builder = StateGraph(Log).add_node("sub", inner).add_node("report", lambda state: out("outer", state["amount"]))
builder.add_conditional_edges(START, lambda state: [Send("sub", {"item": item}) for item in "ab"])
builder.add_edge("sub", "report").compile().invoke({"amount": 1})
