"""What a program does to its storage in other ways than the methods that a copy takes over.

LangGraph's own rows in SQLite are kept as they are, and Postgres is not set up or migrated. The rest is only named.
"""

import asyncio
import contextlib
import inspect
import sqlite3
from typing import Any

from agent_hook.adapters.langgraph.storage.databases import (
    CONNECTIONS,
    is_aiosqlite,
    is_in_memory,
    is_on_postgres,
    plain_rows,
)
from agent_hook.kit import recorded

_LANGGRAPHS_TABLES = {
    "checkpoints": {"thread_id", "checkpoint_ns"},
    "writes": {"thread_id", "checkpoint_ns"},
    "store": {"prefix", "key", "value"},
    "store_vectors": {"prefix", "key", "field_name"},
    "cache": {"ns", "key", "encoding"},
}
"""With some of their columns, since a program may have a `cache` or a `store` of its own in the same file."""
_HANDLES = (*CONNECTIONS, "client", "db", "pool")


def may_reach_the_database(name: str, attribute: Any) -> bool:
    return name in _HANDLES or (inspect.ismethod(attribute) and not name.startswith("__"))


def used_by_program(real: Any, name: str, attribute: Any) -> Any:
    """What the program gets in a replay, for an attribute that no copy has."""
    if is_in_memory(real):
        return attribute
    if name == "setup" and is_on_postgres(real):
        return _nothing_async if inspect.iscoroutinefunction(attribute) else lambda *args, **kwargs: None
    recorded.tell("ran", f"{type(real).__name__}.{name}, on the real database")
    return attribute


async def _nothing_async(*args: Any, **kwargs: Any) -> None:
    pass


def keep_rows(connection: Any, beginning: recorded.Beginning) -> None:
    """With temporary triggers, which are no part of the file and hold for whoever has this connection."""
    if (keep_rows, id(connection)) in beginning.copies:
        return
    if isinstance(connection, sqlite3.Connection):
        _add_triggers(connection)
    elif is_aiosqlite(connection):
        try:
            done = asyncio.get_running_loop().create_future()
        except RuntimeError:
            return
        if connection._connection is None:  # It connects at its first use.
            return
        # Only its own thread may use it. This is in the queue before the program's next statement.
        connection._tx.put_nowait((done, lambda: _add_triggers(connection._connection)))
    beginning.copies[keep_rows, id(connection)] = connection


def _add_triggers(connection: sqlite3.Connection) -> None:
    with contextlib.suppress(sqlite3.Error):  # It is closed, or has them from an earlier test's replay.
        connection.create_function("agdbg_skips", 1, _skips)
        for table, columns in _LANGGRAPHS_TABLES.items():
            if not columns <= {row[1] for row in plain_rows(connection, f"PRAGMA main.table_info({table})")}:
                continue
            for change in ("INSERT", "UPDATE", "DELETE"):
                connection.execute(
                    f"CREATE TEMP TRIGGER IF NOT EXISTS agdbg_{change}_{table} BEFORE {change} ON main.{table} "
                    f"WHEN agdbg_skips('{change} on {table}') BEGIN SELECT RAISE(IGNORE); END"
                )


def _skips(change: str) -> bool:
    """The triggers outlast a test's replay, and then do nothing."""
    recorded.tell("refused", f"the program's own {change}, which changed neither the database nor its copy")
    return recorded.beginning() is not None
