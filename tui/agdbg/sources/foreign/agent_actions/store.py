"""The SQLite store. It is read from a copy, because even a read-only connection writes beside a WAL database."""

import collections
import contextlib
import json
import shutil
import sqlite3
import tempfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from agdbg.sources.foreign.agent_actions.problems import Problems
from agent_hook.storage.workflows.ledger import STORE_VERSION, Disposition, Row, version_problem

T = TypeVar("T")
MAX_PAYLOAD_BYTES = 2**28
MAX_UNPACKED_BYTES = 2**31
_COPIES_TRIED = 10
_WAL_HEADER_BYTES = 32
_TABLES = ("workflow_metadata", "source_data", "target_data", "record_disposition", "prompt_trace")
_LATER_TABLES = ("prompt_trace_dictionary", "checkpoint_output")
_UNREADABLE = (ValueError, RecursionError, zlib.error, msgspec.ValidationError)


class Trace(Struct):
    """One model or tool call."""

    record_id: str
    source_guid: str | None = None
    run_id: str | None = None
    model_name: str | None = None
    model_vendor: str | None = None
    compiled_prompt: Any = None
    llm_context: Any = None
    response_text: Any = None


class Store:
    def __init__(self, path: Path | None, problems: Problems) -> None:
        self._name = f"store/{path.name}" if path else "store"
        self._problems = problems
        self._bytes_left = MAX_UNPACKED_BYTES
        self._rows: dict[tuple[str, Any], list[dict[str, Any]]] = collections.defaultdict(list)
        self._dictionaries: dict[Any, Any] = {0: b""}
        self.is_readable = False
        try:
            if path is not None:
                with tempfile.TemporaryDirectory(prefix="agdbg-") as scratch:
                    self._load(self._copy(path, Path(scratch) / "store.db"))
        except (OSError, sqlite3.Error) as error:
            problems.note(f"{self._name} cannot be read: {getattr(error, 'strerror', None) or error}")
        self._metadata = {row.get("key"): row.get("value") for row in self._rows["workflow_metadata", None]}
        if problem := version_problem(self._metadata.get(STORE_VERSION)):
            problems.note(f"{self._name} {problem}")

    def _copy(self, path: Path, copy: Path) -> Path:
        for _ in range(_COPIES_TRIED):
            before = _generation(path)
            shutil.copyfile(path, copy)
            _wal(copy).unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(_wal(path), _wal(copy))
            if _generation(path) == before:
                return copy
        self._problems.note(f"{self._name} kept changing while it was read, so parts may be missing; open it again")
        return copy

    def _load(self, path: Path) -> None:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="replace")
            present = {row[0] for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            self.is_readable = True
            if missing := [table for table in _TABLES if table not in present]:
                self._problems.note(f"{self._name} has no table {', '.join(missing)}")
            for table in sorted(present.intersection(_TABLES + _LATER_TABLES)):
                try:
                    for row in map(dict, connection.execute(f"SELECT * FROM {table} ORDER BY rowid")):
                        if table == "prompt_trace_dictionary":
                            self._dictionaries[row.get("id")] = row.get("data")
                        else:
                            self._rows[table, row.get("action_name")].append(row)
                except sqlite3.Error as error:
                    self._problems.note(f"{self._name}: the table {table} cannot be read to its end: {error}")

    @property
    def actions(self) -> list[str]:
        """Those that it has anything of."""
        return list(dict.fromkeys(name for (_, name), rows in self._rows.items() if rows and isinstance(name, str)))

    def metadata(self, key: str, shape: type[T]) -> T | None:
        return self._read(self._metadata.get(key), shape, key)

    def staged(self) -> list[Row]:
        rows = (self._read(row.get("data"), Row, "source_data") for row in self._rows["source_data", None])
        return [row for row in rows if row]

    def rows(self, action: str) -> list[Row]:
        """Its output. That of a file which it has not finished is still among the checkpoints."""
        place, found = f"target_data of {action}", list[Row | None]()
        for file in self._rows["target_data", action]:
            found += [self._convert(row, Row, place) for row in self._read(file.get("data"), list, place) or ()]
        finished = {file.get("relative_path") for file in self._rows["target_data", action]}
        for row in self._rows["checkpoint_output", action]:
            if row.get("relative_path") not in finished:
                found.append(self._read(row.get("record_data"), Row, f"checkpoint_output of {action}"))
        return [row for row in found if row]

    def dispositions(self, action: str) -> list[Disposition]:
        place, found = f"record_disposition of {action}", []
        for row in self._rows["record_disposition", action]:
            if disposition := self._convert(row, Disposition, place):
                snapshot = self._read(row.get("input_snapshot"), dict, place) or {}
                disposition.input = Row(content=snapshot.get("content"))
                found.append(disposition)
        return found

    def traces(self, action: str) -> dict[str, list[Trace]]:
        """For each record, the calls of the last run that made any for it."""
        place, found = f"prompt_trace of {action}", dict[str, list[Trace]]()
        for row in self._rows["prompt_trace", action]:
            if trace := self._convert(row, Trace, place):
                record = trace.source_guid or trace.record_id
                found[record] = [*(each for each in found.get(record, ()) if each.run_id == trace.run_id), trace]
        return found

    def text(self, stored: Any, place: str) -> str | None:
        """A payload is text, or else the id of a preset dictionary in four bytes and then zlib."""
        if not isinstance(stored, bytes):
            return None if stored is None else str(stored)
        try:
            return self._inflate(int.from_bytes(stored[:4]), stored[4:]).decode()
        except _UNREADABLE as error:
            self._unreadable(place, error)
            return None

    def _inflate(self, dictionary: int, packed: bytes) -> bytes:
        if not isinstance(preset := self._dictionaries.get(dictionary), bytes):
            raise ValueError(f"its dictionary {dictionary} is missing")
        if self._bytes_left <= 0:
            raise ValueError(f"the store unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB")
        inflater = zlib.decompressobj(zdict=preset)
        data = inflater.decompress(packed, MAX_PAYLOAD_BYTES)
        self._bytes_left -= len(data)
        if not inflater.eof:
            is_too_large = len(data) == MAX_PAYLOAD_BYTES
            raise ValueError(f"it unpacks to more than {len(data) // 2**20} MiB" if is_too_large else "it is cut off")
        return data

    def _read(self, stored: Any, shape: type[T], place: str) -> T | None:
        text = self.text(stored, place)
        try:
            return None if text is None else msgspec.convert(json.loads(text), shape)
        except _UNREADABLE as error:
            self._unreadable(place, error)
            return None

    def _convert(self, value: Any, shape: type[T], place: str) -> T | None:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            self._unreadable(place, error)
            return None

    def _unreadable(self, place: str, error: Exception) -> None:
        self._problems.note(f"{self._name}: a value in {place} cannot be read: {error}", kind=place)


def _wal(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _generation(path: Path) -> object:
    """While this stays the same, any page that changes in the database is also in its write-ahead log."""
    with contextlib.suppress(FileNotFoundError), _wal(path).open("rb") as wal:
        if header := wal.read(_WAL_HEADER_BYTES):
            return header
    status = path.stat()
    return status.st_mtime_ns, status.st_size
