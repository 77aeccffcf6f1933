from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel, field_validator

from tests.hook.adapters.langgraph_agents.basics import Log, Scripted, chain, out, refund


class Limit(BaseModel):
    amount: int

    @field_validator("amount")
    def even(amount):
        assert amount % 2 == 0, "it must be even"
        return amount


def early(state):
    out("ran early")


def name(state):
    return {"log": [interrupt("first name?") + " " + interrupt("last name?")]}


def limit(state):
    return {"amount": interrupt("limit?", response_schema=Limit).amount}


def nested(**options):
    builder = StateGraph(Log).add_node("sub", chain(Log, early, name)).add_node(limit)
    return builder.add_edge(START, "sub").add_edge(START, "limit").compile(**options)


@tool
def pay(order: str) -> str:
    """Asks first."""
    verdict = interrupt(f"pay {order}?")
    out("paid", order, verdict)
    return verdict


wants = [("pay", {"order": "A"}), ("pay", {"order": "B"}), ("refund", {"order": "C", "amount": 1})]


def model(state):
    return {"messages": [Scripted(wants=wants).invoke(state["messages"])]}


paying = chain(MessagesState, ("model", model), ("tools", ToolNode([pay, refund])), checkpointer=InMemorySaver())


def stopping(**options):
    inner = chain(Log, early, ("late", lambda state: {"log": ["late"]}), interrupt_before=["late"])
    return chain(Log, ("sub", inner), ("last", lambda state: {"log": ["last"]}), interrupt_after=["sub"], **options)
