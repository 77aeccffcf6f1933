"""What a walk remembers of a live value, so that the next walk can skip the parts that have not changed.

Members are compared by identity, because `==` misses a change from 1 to True, and raises on arrays.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from operator import is_
from typing import Any, Protocol

from agent_hook.capture.shapes import Reader, hidden_members
from agent_hook.protocol.values import Json

_EQUAL_IS_SAME = frozenset({str, int, float})


class ChangeFinder(Protocol):
    """See `list_changes.py`."""

    def stale(self, members: Sequence[Any]) -> list[int]: ...

    def enrol(self, position: int, member: Any, shadow: "Shadow | None", *, is_watched: bool) -> None: ...

    def has_any_of(self, identities: set[int]) -> bool: ...

    def unwatched(self, length: int) -> Iterable[int]: ...


class Shadow:
    __slots__ = (
        "changes", "items", "json", "keys", "labels", "nested", "patience", "read", "secrets", "size", "source",
    )  # fmt: skip

    def __init__(self, json: Json, size: int = 1) -> None:
        self.json = json
        self.size = size
        self.source: Any = None
        """None when the value holds something opaque: keeping that alive would delay its finalizer."""
        self.read: Reader | None = None
        self.keys: tuple[Any, ...] | None = None
        self.labels: tuple[tuple[str, ...], frozenset[str]] | None = None
        """For a dict: its keys as JSON, and those that mark a secret."""
        self.items: tuple[Any, ...] = ()
        self.nested: dict[Any, Shadow] = {}
        self.secrets: dict[Any, int] | None = None
        """A mark for each member that was redacted."""
        self.changes: ChangeFinder | None = None
        """For a container of many members. It moves on to that container's next shadow."""
        self.patience = 0
        """For how many more walks its members must stay before they are worth watching."""

    def unchanged(self) -> bool:
        try:
            live = self.source if self.read is None else self.read(self.source)
        except RuntimeError:  # Another thread is changing it.
            return False
        if len(live) != len(self.items):
            return False
        if not live:
            return True
        if self.keys is None:
            if not all(map(is_, live, self.items)):
                return False
        elif not (all(map(is_, live.values(), self.items)) and all(map(is_, live, self.keys))):  # type: ignore[union-attr]
            return False
        return not self.nested or all(map(Shadow.unchanged, self.nested.values()))

    def of_copy(self, live: Any) -> "Shadow | None":
        """The shadow of `live`, with the very same JSON, if that is the value or a copy of it that reads the same."""
        if type(live) is not type(self.source) or live is None:
            return None
        try:
            members: Any = live if self.read is None else self.read(live)
        except Exception:  # The walk knows what to make of a value that misbehaves.
            return None
        if len(members) != len(self.items):
            return None
        keys = None if self.keys is None else tuple(members := members.copy())
        items = tuple(members if keys is None else members.values())
        if len(items) != len(self.items):  # Another thread is changing it.
            return None
        if keys and self.keys and not (all(map(is_, keys, self.keys)) or all(map(_is_same_leaf, keys, self.keys))):
            return None
        if keys is not None and self.read is not None and hidden_members(live, self.json):
            return None
        twin = Shadow(self.json, self.size)
        if self.nested or not all(map(is_, items, self.items)):
            for slot, item, old in zip(self.labels[0] if self.labels else count(), items, self.items, strict=False):
                if slot in self.nested:
                    if (inner := self.nested[slot].of_copy(item)) is None:
                        return None
                    twin.nested[slot] = inner
                elif item is not old and not _is_same_leaf(item, old):
                    return None
        twin.source, twin.read, twin.keys, twin.items = live, self.read, keys, items
        twin.labels, twin.secrets = self.labels, self.secrets
        return twin

    def has_any_of(self, identities: set[int]) -> bool:
        """Whether it, or a container or record in it, is one of these objects."""
        if id(self.source) in identities:
            return True
        inner: Iterable[Shadow | None] = self.nested.values()
        if (changes := self.changes) is not None and inner:
            if changes.has_any_of(identities):
                return True
            slots = self.labels[0] if self.labels else range(len(self.json))
            inner = (self.nested.get(slots[position]) for position in changes.unwatched(len(slots)))
        return any(each is not None and each.has_any_of(identities) for each in inner)


def _is_same_leaf(new: Any, old: Any) -> bool:
    """Zero is left out, because it equals its negative."""
    return new is old or (type(new) is type(old) and type(new) in _EQUAL_IS_SAME and bool(new == old and new))
