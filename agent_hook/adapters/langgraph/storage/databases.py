"""Which database a checkpointer, store or cache works on, so that two of one class are not taken for each other."""

import contextlib
import hashlib
import inspect
import os
import sqlite3
import weakref
from collections import Counter
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from agent_hook.kit.recorded import off_the_loop

CONNECTIONS = ("conn", "_conn")
_places: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()
_labels: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_counted: Counter[str] = Counter()


def _is_from(real: Any, package: str) -> bool:
    modules = (cls.__module__.split(".") for cls in type(real).__mro__)
    return any(module[0] == "langgraph" and package in module for module in modules)


def is_in_memory(real: Any) -> bool:
    return _is_from(real, "memory")


def is_on_postgres(real: Any) -> bool:
    return _is_from(real, "postgres")


def attributes_of(real: Any) -> dict[str, Any]:
    return getattr(real, "__dict__", {})


def connection_of(real: Any) -> Any:
    return next((attributes_of(real)[name] for name in CONNECTIONS if name in attributes_of(real)), None)


def is_aiosqlite(connection: Any) -> bool:
    return type(connection).__module__.startswith("aiosqlite")


def plain_rows(connection: sqlite3.Connection, query: str) -> list[Any]:
    """As tuples, whatever the program has its rows made into."""
    with contextlib.closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        return cursor.execute(query).fetchall()


def place_of(real: Any) -> object:
    """Equal for objects that open one database. For SQLite it is the file's path."""
    if is_in_memory(real):
        return id(getattr(real, "storage", real))  # A graph may use a shallow clone of its checkpointer.
    try:
        return _places[real] if real in _places else _places.setdefault(real, _find_place(real))
    except TypeError:  # It is a dataclass or a model, which has no hash.
        return _find_place(real)


@off_the_loop()
def _find_place(real: Any) -> object:
    connection = connection_of(real)
    if isinstance(connection, sqlite3.Connection):
        file = str(plain_rows(connection, "PRAGMA database_list")[0][2])
    elif is_aiosqlite(connection):
        file = os.fsdecode(inspect.getclosurevars(connection._connector).nonlocals["database"])
    elif is_on_postgres(real) and (address := _postgres_address(connection)):
        return address
    else:  # Its texts, such as a path or a table's name, are all that is known of another kind.
        texts = ((name, each) for name, each in attributes_of(real).items() if isinstance(each, str | os.PathLike))
        return GuessedPlace(sorted((name, os.fspath(each)) for name, each in texts))
    return id(connection) if file in ("", ":memory:") else os.path.realpath(file)


class GuessedPlace(tuple[tuple[str, str], ...]):
    """Two objects that have it may still work on different databases."""


def _postgres_address(connection: Any) -> tuple[str, ...] | None:
    """Of a connection or a pool, without the password."""
    import psycopg

    with contextlib.suppress(AttributeError, TypeError, psycopg.Error):
        given = connection.conninfo if hasattr(connection, "conninfo") else connection.info.dsn
        parts = psycopg.conninfo.conninfo_to_dict(given) | (getattr(connection, "kwargs", None) or {})
        return tuple(str(parts.get(name, "")) for name in ("host", "port", "dbname", "options"))
    return None


def label_of(real: Any, counted: Counter[str] | None = None) -> str:
    """What a recording calls its database. Those in memory are numbered as they are met, or anew in `counted`."""
    name = type(real).__name__
    if not is_in_memory(real):
        return f"{name}@{digest(place_of(real))[:8]}"
    if isinstance(real, BaseCheckpointSaver):  # Its clones could not be told from other checkpointers.
        return name
    if counted is not None:
        counted[name] += 1
        return f"{name}@{counted[name]}"
    if real not in _labels:
        _labels[real] = label_of(real, _counted)
    return _labels[real]


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
