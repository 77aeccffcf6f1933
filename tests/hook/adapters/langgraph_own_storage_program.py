"""The program's own store, whose base checks what is set, on a table that is named as one of LangGraph's is."""

import sqlite3

import langgraph.graph  # noqa: F401
from langgraph.store.base import BaseStore

import agent_hook


class Checked:
    def __setattr__(self, name, value):
        super().__setattr__(name, int(value) if name == "size" else value)


class Shelf(BaseStore, Checked):
    def __init__(self, conn):
        self.conn = conn

    def batch(self, ops):
        return [None for _ in ops]

    async def abatch(self, ops):
        return self.batch(ops)


@agent_hook.tool
def count():
    return "3"


connection = sqlite3.connect(":memory:")
connection.row_factory = lambda cursor, row: {"row": row}
connection.execute("CREATE TABLE store (article TEXT)")
shelf = Shelf(conn=connection)
with agent_hook.run("stock"):
    shelf.size = count()
    shelf.get(("articles",), "tea")
    connection.execute("INSERT INTO store VALUES ('tea')")
    print(repr(shelf.size), connection.execute("SELECT * FROM store").fetchall())
