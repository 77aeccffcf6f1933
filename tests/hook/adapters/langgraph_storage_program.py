"""One turn of a conversation that is kept in SQLite: `WAY=sync|async TURN=start|ANSWER python PROGRAM`."""

import asyncio
import os
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore
from langgraph.types import CachePolicy, Command, interrupt

import agent_hook  # noqa: F401 (`AGDBG=1` turns it on)


class State(TypedDict, total=False):
    visits: int
    paid: str
    quote: str
    note: str


@tool
def pay(answers: str) -> str:
    """Pays."""
    print("REAL pay")
    get_store().put(("receipts",), answers, {"paid": True})
    return f"paid {answers}"


def count(state, runtime):
    before = runtime.store.get(("users",), "ann")
    visits = before.value["visits"] + 1 if before else 1
    runtime.store.put(("users",), "ann", {"visits": visits})
    runtime.store.put(("visits",), str(visits), {"number": visits})
    print("store", sorted(each.key for each in runtime.store.search(("visits",))), runtime.store.list_namespaces())
    return {"visits": visits}


def approve(state):
    return {"paid": pay.invoke({"answers": f"{interrupt('first?')} {interrupt('second?')}"})}


def quote(state):
    return {"quote": pay.invoke({"answers": "quote"})}


def build(checkpointer, store, folder):
    inner = StateGraph(State).add_node(approve).add_edge(START, "approve").compile()
    outer = StateGraph(State).add_sequence([count, ("inner", inner), ("again", count)]).add_edge(START, "count")
    outer.add_node(quote, cache_policy=CachePolicy(key_func=lambda state: "same")).add_edge("again", "quote")
    return outer.compile(checkpointer=checkpointer, store=store, cache=SqliteCache(path=f"{folder}/cache.db"))


def report(when, state):
    print(when, state.values, state.next, [each.value for each in state.interrupts])


def main(folder, given):
    config = {"configurable": {"thread_id": 7}}
    with SqliteStore.from_conn_string(f"{folder}/store.db") as store:
        with SqliteSaver.from_conn_string(f"{folder}/threads.db") as saver:
            graph = build(saver, store, folder)
            report("before", graph.get_state(config))
            graph.invoke(given, config)

            @task
            def settle(answer):
                return pay.invoke({"answers": answer})

            @entrypoint(checkpointer=saver, store=store)
            def workflow(_):
                return [settle("deposit").result(), settle(interrupt("rest?")).result()]

            print("workflow", type(workflow.invoke(given, {"configurable": {"thread_id": "w"}})).__name__)
        with SqliteSaver.from_conn_string(f"{folder}/threads.db") as reopened:
            graph = build(reopened, store, folder)
            if not graph.get_state(config).next:
                graph.update_state(config, {"note": "seen"})
            report("after", graph.get_state(config))
            print("history", len(list(graph.get_state_history(config))), store.get(("users",), "ann").value)


async def main_async(folder, given):
    config = {"configurable": {"thread_id": 7}}
    async with (
        AsyncSqliteStore.from_conn_string(f"{folder}/store.db") as store,
        AsyncSqliteSaver.from_conn_string(f"{folder}/threads.db") as saver,
    ):
        graph = build(saver, store, folder)
        report("before", await graph.aget_state(config))
        await graph.ainvoke(given, config)
        report("after", await graph.aget_state(config))
        history = [each async for each in graph.aget_state_history(config)]
        print("history", len(history), (await store.aget(("users",), "ann")).value)


if __name__ == "__main__":
    folder, way, turn = ".", os.environ["WAY"], os.environ["TURN"]
    given = {"note": "new"} if turn == "start" else Command(resume=turn)
    asyncio.run(main_async(folder, given)) if way == "async" else main(folder, given)
