"""Where a graph's threads are. What is opened for `reading` cannot write, not even a table or a migration."""

import asyncio
import contextlib
import importlib
import itertools
import os
import sqlite3
import sys
import urllib.parse
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agent_hook import kit
from agent_hook.adapters.langgraph.seams import CONFIGURABLE
from agent_hook.adapters.langgraph.storage.checkpoints import SaverCopy
from agent_hook.adapters.langgraph.storage.copies import directly
from agent_hook.adapters.langgraph.storage.databases import place_of
from agent_hook.kit.recorded import Beginning

_PATIENCE_SECONDS = 30
_CONNECT_SECONDS = 10
_THREADS = (
    "SELECT thread_id FROM checkpoints WHERE checkpoint_ns = '' GROUP BY thread_id ORDER BY max(checkpoint_id) DESC"
)
_HAS_TABLE = "SELECT to_regclass('checkpoints') IS NOT NULL AS found"


class Storage:
    """A checkpointer that is used as it is."""

    def __init__(self, saver: Any, place: str, loop: asyncio.AbstractEventLoop) -> None:
        self.place = place
        self.own = saver
        self.serde = getattr(saver, "serde", None)
        self._loop = loop

    @contextlib.contextmanager
    def reading(self) -> Iterator[Any]:
        """None where nothing has ever been saved."""
        try:
            with directly(), self._reader() as saver:
                yield saver
        except kit.Refused:
            raise
        except Exception as error:  # Each database, and each class in a saved state, has errors of its own.
            raise kit.Refused(f"cannot read {self.place}: {self._explain(error)}") from None

    def _explain(self, error: Exception) -> str:
        return f"{type(error).__name__}: {' '.join(str(error).split())}"

    def _reader(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext(self.own)

    def writing(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext(self.own)

    def writing_async(self) -> contextlib.AbstractAsyncContextManager[Any]:
        return contextlib.nullcontext(self.own)

    def ask(self, owner: Any, name: str, *args: Any, **options: Any) -> Any:
        """Calls a method of a checkpointer, or of a graph that has one, in the form that the checkpointer supports."""
        if not is_async(getattr(owner, "checkpointer", owner)):
            found = getattr(owner, name)(*args, **options)
            return list(found) if isinstance(found, Iterator) else found

        async def ask_on_loop() -> Any:
            found = getattr(owner, f"a{name}")(*args, **options)
            return [each async for each in found] if isinstance(found, AsyncIterator) else await found

        return self._on_loop(ask_on_loop())

    def _on_loop(self, work: Any) -> Any:
        pending = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return pending.result(_PATIENCE_SECONDS)
        except TimeoutError:
            pending.cancel()
            raise kit.Refused(f"{self.place} does not answer; does a hold block the event loop?") from None

    def ids(self, saver: Any) -> list[str]:
        """The latest first. A checkpointer's own `list` would fetch every checkpoint of every thread."""

        async def from_postgres() -> list[str]:
            async with saver._cursor() as cursor:
                return [row["thread_id"] async for row in await cursor.execute(_THREADS)]

        match type(saver).__name__:
            case "SqliteSaver":
                with saver.cursor(transaction=False) as cursor:
                    return [row[0] for row in cursor.execute(_THREADS)]
            case "PostgresSaver":
                with saver._cursor() as cursor:
                    return [row["thread_id"] for row in cursor.execute(_THREADS)]
            case "AsyncPostgresSaver":
                return list(self._on_loop(from_postgres()))
        everything = sorted(self.ask(saver, "list", None), key=lambda saved: saved.checkpoint["id"], reverse=True)
        return list(dict.fromkeys(str(saved.config[CONFIGURABLE]["thread_id"]) for saved in everything))


class _OwnSqlite(Storage):
    """Even a read through the graph's own SQLite checkpointer would make its tables, and migrate them."""

    def __init__(self, saver: Any, file: str, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(saver, os.path.relpath(file) if file.startswith(os.getcwd()) else file, loop)
        self._file = file

    @contextlib.contextmanager
    def _reader(self) -> Iterator[Any]:
        file = self._file
        if not os.path.exists(file):
            yield None
            return
        # Opened read-only, a database with a write-ahead log would be left with two new files beside it.
        is_writable = os.access(file, os.W_OK) and os.access(os.path.dirname(file), os.W_OK)
        mode = "mode=ro" if os.path.exists(f"{file}-wal") else "mode=rw" if is_writable else "immutable=1"
        uri = f"file:{urllib.parse.quote(file)}?{mode}"
        with contextlib.closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
            connection.execute("PRAGMA query_only = ON")
            columns = [row[1] for row in connection.execute("PRAGMA table_info(writes)")]
            saver = _saver_module("sqlite").SqliteSaver(connection, serde=self.serde)
            saver.is_setup, saver._has_task_path = True, "task_path" in columns
            yield saver if columns else None


class _SqliteFile(_OwnSqlite):
    def __init__(self, saver: Any, file: str, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(saver, file, loop)
        self.own = None
        _saver_module("sqlite")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Any]:
        with _saver_module("sqlite").SqliteSaver.from_conn_string(self._file) as saver:
            saver.serde = self.serde or saver.serde
            yield saver

    @contextlib.asynccontextmanager
    async def writing_async(self) -> AsyncIterator[Any]:
        async with _saver_module("sqlite.aio").AsyncSqliteSaver.from_conn_string(self._file) as saver:
            saver.serde = self.serde or saver.serde
            yield saver


class _Postgres(Storage):
    """Each use has a connection of its own, since hours may pass between two. Existing tables are never migrated."""

    def __init__(self, saver: Any, url: str, loop: asyncio.AbstractEventLoop) -> None:
        self._module = _saver_module("postgres")
        self._psycopg: Any = importlib.import_module("psycopg")
        try:
            given = self._psycopg.conninfo.conninfo_to_dict(url)
        except (self._psycopg.Error, ValueError):  # Its message quotes the URL.
            raise kit.Refused("--checkpoints: that is not a valid Postgres URL") from None
        host = ":".join(filter(None, [given.get("host"), given.get("port")]))
        super().__init__(saver, f"postgresql://{host}/{given.get('dbname', '')}", loop)
        self.own = None
        self._passwords = [given[key] for key in ("password", "sslpassword") if given.get(key)]
        self._options = {"connect_timeout": _CONNECT_SECONDS, **given, "row_factory": self._psycopg.rows.dict_row}

    def _explain(self, error: Exception) -> str:
        explanation = super()._explain(error)
        for password in self._passwords:
            explanation = explanation.replace(password, "…")
        return explanation

    def _connect(self, **options: Any) -> Any:
        try:
            return self._psycopg.connect(**self._options, **options)
        except self._psycopg.Error as error:
            raise kit.Refused(f"cannot connect to {self.place}: {self._explain(error)}") from None

    @contextlib.contextmanager
    def _reader(self) -> Iterator[Any]:
        with self._connect() as connection:
            connection.read_only = True
            has_table = connection.execute(_HAS_TABLE).fetchone()["found"]
            yield self._module.PostgresSaver(connection, serde=self.serde) if has_table else None

    @contextlib.contextmanager
    def writing(self) -> Iterator[Any]:
        with self._connect(autocommit=True) as connection:
            saver = self._module.PostgresSaver(connection, serde=self.serde)
            if not connection.execute(_HAS_TABLE).fetchone()["found"]:
                saver.setup()
            yield saver

    @contextlib.asynccontextmanager
    async def writing_async(self) -> AsyncIterator[Any]:
        def set_up() -> None:
            with self.writing():
                pass

        await asyncio.to_thread(set_up)
        async with await self._psycopg.AsyncConnection.connect(**self._options, autocommit=True) as connection:
            yield _saver_module("postgres.aio").AsyncPostgresSaver(connection, serde=self.serde)


class _KeepingSerializer(JsonPlusSerializer):
    """A graph that was written without a checkpointer may have anything in its state, such as a client."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[bytes, Any] = {}
        self._numbers = itertools.count()

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except TypeError:
            self._kept[key := str(next(self._numbers)).encode()] = obj
            return "kept", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._kept[data[1]] if data[0] == "kept" else super().loads_typed(data)


def _saver_module(name: str) -> Any:
    try:
        return importlib.import_module(f"langgraph.checkpoint.{name}")
    except ImportError:
        packages = (
            "langgraph-checkpoint-postgres 'psycopg[binary]'" if "postgres" in name else "langgraph-checkpoint-sqlite"
        )
        raise kit.Refused(f"--checkpoints needs more: {sys.executable} -m pip install {packages}") from None


def is_async(saver: Any) -> bool:
    return any(cls.__name__.startswith("Async") for cls in type(saver).__mro__)


def in_memory(loop: asyncio.AbstractEventLoop, like: Any = None) -> Storage:
    """`like` is the checkpointer whose serializer it shares."""
    return Storage(SaverCopy(like or InMemorySaver(serde=_KeepingSerializer()), Beginning(None)), "memory", loop)


def storage_for(graph: Any, checkpoints: str | None, loop: asyncio.AbstractEventLoop) -> Storage:
    own = None if isinstance(graph.checkpointer, bool) else graph.checkpointer
    if kit.is_replaying() or (own is None and checkpoints is None):
        return in_memory(loop)
    if checkpoints is not None:
        return (_Postgres if "://" in checkpoints else _SqliteFile)(own, checkpoints, loop)
    file = place_of(own) if type(own).__name__ in ("SqliteSaver", "AsyncSqliteSaver") else None
    if isinstance(file, str) and "/file:" not in file:
        return _OwnSqlite(own, file, loop)
    return Storage(own, f"the graph's {type(own).__name__}", loop)
