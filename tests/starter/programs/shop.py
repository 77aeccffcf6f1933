"""A graph that asks before it refunds. As a script, `shop.py PLACE ORDER...` leaves a thread for each order."""

import contextlib
import operator
import sqlite3
import sys
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt


@dataclass
class Order:
    name: str
    amount: int


class State(TypedDict, total=False):
    request: str
    order: Order
    answer: str
    log: Annotated[list[str], operator.add]


def look_up(state):
    if state["request"] == "broken":
        raise KeyError("no such order")
    return {"order": Order(state["request"], 900), "log": ["looked up"]}


def approve(state):
    return {"answer": interrupt(f"Refund {state['order'].amount}?")}


def pay(state, config, runtime):
    print("PAID", state["order"].name, state["answer"], "for", config["configurable"].get("user"))
    if runtime.store is not None:
        print("BEFORE", runtime.store.get(("paid",), state["request"]) is not None)
        runtime.store.put(("paid",), state["request"], {"answer": state["answer"]})
    return {"log": [f"paid {state['answer']}"]}


async def pay_async(state, config, runtime):
    return pay(state, config, runtime)


def build(paying):
    builder = StateGraph(State).add_sequence([look_up, approve, ("pay", paying)])
    return builder.add_edge(START, "look_up")


class Chat(TypedDict):
    messages: Annotated[list, operator.add]


def count(state):
    return {"messages": [{"role": "assistant", "content": f"{len(state['messages'])} so far"}]}


counting = StateGraph(Chat).add_node(count).add_edge(START, "count")
builder, async_builder = build(pay), build(pay_async)
in_memory = builder.compile(InMemorySaver(), store=InMemoryStore())
stopping = builder.compile(interrupt_before=["approve"])


def on_sqlite():
    from langgraph.checkpoint.sqlite import SqliteSaver

    return builder.compile(SqliteSaver(sqlite3.connect(sys.argv[1], check_same_thread=False)))


@contextlib.asynccontextmanager
async def on_async_sqlite():
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string(sys.argv[1]) as saver:
        yield async_builder.compile(saver)


@contextlib.contextmanager
def on_postgres():
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(sys.argv[1]) as saver:
        yield builder.compile(saver)


@contextlib.asynccontextmanager
async def on_async_postgres():
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    async with AsyncPostgresSaver.from_conn_string(sys.argv[1]) as saver:
        yield builder.compile(saver)


if __name__ == "__main__":
    with on_postgres() if "://" in sys.argv[1] else contextlib.nullcontext(on_sqlite()) as graph:
        graph.checkpointer.setup()
        for thread in sys.argv[2:]:
            with contextlib.suppress(KeyError):
                graph.invoke({"request": thread}, {"configurable": {"thread_id": thread, "user": "ann"}})
