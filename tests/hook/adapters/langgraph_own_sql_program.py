"""Two databases of one kind, which it also cleans itself: `[URLS="A B"] [CLEAN=1] [SKIP=1] python PROGRAM`."""

import asyncio
import operator
import os
import sqlite3
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

import agent_hook

CONFIG = {"configurable": {"thread_id": "1"}}


class State(TypedDict):
    said: Annotated[list, operator.add]


def remember(state, runtime):
    found = runtime.store.get(("notes",), "name")
    return {"said": [agent_hook.tool(lambda name: name, name="greet")(found and found.value["name"])]}


builder = StateGraph(State).add_node(remember).add_edge(START, "remember")


class Forgetful(SqliteSaver):
    def forget_writes(self):
        with self.cursor() as cursor:
            cursor.execute("DELETE FROM writes")


def on_sqlite(name):
    saver = Forgetful(connection := sqlite3.connect(f"{name}.db", check_same_thread=False))
    if "CLEAN" in os.environ:
        with connection:
            connection.execute("DELETE FROM checkpoints")
        saver.forget_writes()
    return saver, InMemoryStore()


def on_postgres(url):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.store.postgres import PostgresStore
    from psycopg import Connection
    from psycopg.rows import dict_row

    both = [
        kind(Connection.connect(url, autocommit=True, row_factory=dict_row)) for kind in (PostgresSaver, PostgresStore)
    ]
    for each in both:
        each.setup()
    return both


async def clean_async():
    async with AsyncSqliteSaver.from_conn_string("first.db") as saver:
        await saver.conn.execute("DELETE FROM checkpoints")
        await saver.conn.commit()


if __name__ == "__main__":
    first, second = (
        map(on_postgres, os.environ["URLS"].split()) if "URLS" in os.environ else map(on_sqlite, ("first", "second"))
    )
    if "CLEAN" in os.environ:
        asyncio.run(clean_async())
    first[1].put(("notes",), "other", {})
    second[1].put(("notes",), "name", {"name": "Ann"})
    for saver, store in (first, second)[int(os.environ.get("SKIP", 0)) :]:
        print(builder.compile(saver, store=store).invoke({"said": []}, CONFIG))
