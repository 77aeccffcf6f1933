"""A replay works on a copy, in memory, of each session, which starts as the recording found it.

A session that wraps another, to encrypt or to compact it, works as usual on the copy of that one. OpenAI's own
conversations are on its server, which a replay does not reach.
"""

import contextlib
import copy
import functools
import hashlib
import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agents.memory import OpenAIConversationsSession, SessionABC

from agent_hook import kit
from agent_hook.kit import recorded, stored, values

_METHODS = ("get_items", "add_items", "pop_item", "clear_session")
_TAKEN_OVER = (*_METHODS, "_pop_item_with_validation", "_get_compaction_snapshot")
_ONLY_READING = ("_", "get_", "list_", "find_", "close", "ping")
_diverted: weakref.WeakSet[type] = weakref.WeakSet([SessionABC])


def id_of(session: Any) -> Any:
    """A conversation on OpenAI's server has none until its first use, and raises if it is asked before."""
    with contextlib.suppress(AttributeError, ValueError):
        return session.session_id
    return None


def _key_of(session: Any) -> str:
    """A digest, since a session's id may be a secret."""
    return f"{type(session).__name__}:{hashlib.sha256(repr(id_of(session)).encode()).hexdigest()[:24]}"


@dataclass
class _Use:
    """What this process has done to a session."""

    writes: int = 0
    writes_before_reading: int | None = None
    added: int = 0
    """The items that those writes left at the end."""
    popped: list[Any] = field(default_factory=list)
    """The earlier items that they took off the end."""

    def note_write(self, name: str, argument: Any, result: Any) -> None:
        self.writes += 1
        if self.writes_before_reading is not None:
            return
        if name == "add_items":
            self.added += len(argument)
        elif name == "clear_session":
            self.added = 0
        elif self.added:
            self.added -= 1
        elif result is not None:
            self.popped.insert(0, result)

    def note_read(self, key: str, limit: int | None, items: list[Any]) -> None:
        if self.writes_before_reading is None:
            self.writes_before_reading = self.writes
        if is_first := self.writes == self.writes_before_reading:  # A replay makes those writes again.
            items = [*items[: max(0, len(items) - self.added)], *self.popped]
        is_kept = is_first or limit is not None  # A long conversation is not written out again at each turn.
        found = {"count": len(items), "writes": self.writes}
        recorded.note(key, lambda: found | ({"items": values.keep(items)} if is_kept else {}), repr(limit))


@functools.lru_cache(maxsize=10_000)
def _use_of(key: str) -> _Use:
    return _Use()


def _noting(session: Any, name: str, method: Any) -> Any:
    @kit.fails_open
    def note(args: tuple[Any, ...], options: dict[str, Any], result: Any) -> None:
        key, argument = _key_of(session), args[0] if args else options.get("items", options.get("limit"))
        if name == "get_items":
            _use_of(key).note_read(key, argument, result)
        else:
            _use_of(key).note_write(name, argument, result)

    @functools.wraps(method)
    async def noting(*args: Any, **options: Any) -> Any:
        result = await method(*args, **options)
        note(args, options, result)
        return result

    return noting if inspect.iscoroutinefunction(method) else method


class _Copy:
    def __init__(self, session: Any, notes: list[recorded.Found]) -> None:
        self._session = session
        self._notes = [each.data for each in notes if each.data["writes"] == notes[0].data["writes"]]
        self._items: list[Any] | None = None

    async def _all(self, options: dict[str, Any]) -> list[Any]:
        if self._items is None:
            found = await self._as_found(options)
            self._items = found if self._items is None else self._items
        return self._items

    async def _as_found(self, options: dict[str, Any]) -> list[Any]:
        note: dict[str, Any] = max(self._notes, key=lambda each: each["count"], default={})
        with contextlib.suppress(KeyError, kit.Refused):  # Without all its items, the real session has to give them.
            return list(values.restore(note["items"], "session"))
        items = type(self._session).get_items(self._session, **options)
        return list(await items if inspect.isawaitable(items) else items)[: note.get("count")]

    async def get_items(self, limit: int | None = None, **options: Any) -> list[Any]:
        if limit is None:
            limit = getattr(getattr(self._session, "session_settings", None), "limit", None)
        items = await self._all(options)
        return copy.deepcopy(items if limit is None or limit < 0 else items[max(0, len(items) - limit) :])

    async def add_items(self, items: list[Any], **options: Any) -> None:
        (await self._all(options)).extend(copy.deepcopy(items))

    async def pop_item(self, **options: Any) -> Any:
        items = await self._all(options)
        return items.pop() if items else None

    async def clear_session(self, **_: Any) -> None:
        self._items = []

    async def _pop_item_with_validation(self, validate: Callable[[Any], None] | None = None) -> Any:
        if validate is not None and (items := await self._all({})):
            validate(items[-1])
        return await self.pop_item()

    async def _get_compaction_snapshot(self, *_: Any, **__: Any) -> None:
        """Without one, the SDK compacts through the public methods."""


def _stores_items(session: Any) -> bool:
    own = getattr(session, "__dict__", {})
    return not (
        "underlying_session" in own or own.get("_is_memory_db") or isinstance(session, OpenAIConversationsSession)
    )


def _diversion(session: Any, name: str, found: Any) -> Any:
    if not inspect.ismethod(found) or not _stores_items(session):
        return found
    if (beginning := recorded.beginning()) is None:
        return _noting(session, name, found) if name in _METHODS else found
    if name not in _TAKEN_OVER:
        may_write = inspect.iscoroutinefunction(found) and not name.startswith(_ONLY_READING)
        return stored.guarded(session, name, found) if may_write else found
    key = _key_of(session)
    place = key, str(getattr(session, "db_path", ""))
    method = getattr(beginning.copies.setdefault(place, _Copy(session, beginning.notes.get(key, []))), name)
    return functools.wraps(found)(functools.partial(method))  # The SDK reads the signature.


@kit.shielded
def watch(session: object) -> None:
    """For a session of the program's own, which needs no base class."""
    if session is not None and _diverted.isdisjoint(type(session).__mro__):
        _diverted.add(type(session))
        stored.divert(type(session), _diversion)


stored.divert(SessionABC, _diversion)
