"""Which copy stands for a checkpointer, store or cache, and how a copy reads the real one."""

import contextlib
import functools
import hashlib
import inspect
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Generator, Iterator
from contextvars import ContextVar
from typing import Any, ClassVar, TypeAlias

from agent_hook.kit.recorded import Beginning

Reading: TypeAlias = Generator[tuple[str, dict[str, Any]], Any, Any]
"""Work that yields the name and arguments of each read of the real storage, so that it serves sync and async calls."""

is_direct: ContextVar[bool] = ContextVar("agdbg_langgraph_direct", default=False)
"""True while a copy reads the real storage, whose methods may call one another."""

_lock = threading.Lock()


class Copy:
    methods: ClassVar[tuple[str, ...]]
    """The methods that it takes over, each with its async twin."""

    def __init__(self, real: Any, beginning: Beginning) -> None:
        self.beginning = beginning
        self.lock = threading.RLock()
        self._first = real  # A copy may be filed under the address of this object, which must not be reused.

    def method(self, real: Any, name: str) -> Any:
        """What the program gets in place of `real`'s method."""
        raise NotImplementedError


def key_of(real: Any, *place: Any) -> str:
    """What a note on a place is filed under. It is a digest, since a thread's id or an item's key may be a secret."""
    return f"{type(real).__name__}:{hashlib.sha256(repr(place).encode()).hexdigest()[:24]}"


def copy_of(real: Any, kind: type[Copy], beginning: Beginning) -> Copy:
    place = kind, place_of(real)
    with _lock:
        if place not in beginning.copies:
            beginning.copies[place] = kind(real, beginning)
        copy: Copy = beginning.copies[place]
        return copy


def is_in_memory(real: Any) -> bool:
    return any(
        cls.__module__.startswith("langgraph.") and cls.__module__.endswith(".memory") for cls in type(real).__mro__
    )


def place_of(real: Any) -> object:
    """Objects that open one database share one copy. Where the database is not known, the class stands for it."""
    if is_in_memory(real):
        return id(getattr(real, "storage", real))  # A graph may use a shallow clone of its checkpointer.
    connection = getattr(real, "conn", None) or getattr(real, "_conn", None)
    if isinstance(connection, sqlite3.Connection):
        file = _file_of(connection)
    elif type(connection).__module__.startswith("aiosqlite"):
        file = os.fsdecode(inspect.getclosurevars(getattr(connection, "_connector")).nonlocals["database"])  # noqa: B009
    else:
        return type(real)
    return connection if file in ("", ":memory:") else os.path.realpath(file)


@functools.lru_cache(maxsize=64)
def _file_of(connection: sqlite3.Connection) -> str:
    return str(connection.execute("PRAGMA database_list").fetchone()[2])


@contextlib.contextmanager
def directly() -> Iterator[None]:
    token = is_direct.set(True)
    try:
        yield
    finally:
        is_direct.reset(token)


def follow(real: Any, reading: Reading) -> Any:
    found = None
    while True:
        try:
            name, arguments = reading.send(found)
        except StopIteration as stop:
            return stop.value
        with directly():
            found = _call(getattr(real, name), arguments)
            found = list(found) if isinstance(found, Iterator) else found


async def follow_async(real: Any, reading: Reading) -> Any:
    found = None
    while True:
        try:
            name, arguments = reading.send(found)
        except StopIteration as stop:
            return stop.value
        with directly():
            answer = _call(getattr(real, f"a{name}"), arguments)
            found = [each async for each in answer] if isinstance(answer, AsyncIterator) else await answer


def _call(method: Any, arguments: dict[str, Any]) -> Any:
    return method(*arguments.values()) if len(arguments) == 1 else method(**arguments)
