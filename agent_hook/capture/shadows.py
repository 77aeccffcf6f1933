"""What a walk remembers of a live value, so that the next walk can skip the parts that have not changed."""

from collections.abc import Sequence
from operator import is_
from typing import Any, Protocol

from agent_hook.capture.shapes import Reader
from agent_hook.protocol.values import Json


class ChangeFinder(Protocol):
    """See `list_changes.py`."""

    def stale(self, members: Sequence[Any]) -> list[int]: ...

    def enrol(self, position: int, member: Any, shadow: "Shadow | None", *, is_watched: bool) -> None: ...


class Shadow:
    __slots__ = ("changes", "items", "json", "keys", "nested", "read", "secrets", "size", "source")

    def __init__(self, json: Json, size: int = 1) -> None:
        self.json = json
        self.size = size
        self.source: Any = None
        """None when the value holds something opaque: keeping that alive would delay its finalizer."""
        self.read: Reader | None = None
        self.keys: tuple[Any, ...] | None = None
        self.items: tuple[Any, ...] = ()
        self.nested: dict[Any, Shadow] = {}
        self.secrets: dict[Any, int] | None = None
        """A mark for each member that was redacted."""
        self.changes: ChangeFinder | None = None
        """For a long list. It moves on to the list's next shadow."""

    def unchanged(self) -> bool:
        try:
            live = self.source if self.read is None else self.read(self.source)
        except RuntimeError:  # Another thread is changing it.
            return False
        if len(live) != len(self.items):
            return False
        if self.keys is None:
            if not all(map(is_, live, self.items)):
                return False
        elif not (all(map(is_, live.values(), self.items)) and all(map(is_, live, self.keys))):  # type: ignore[union-attr]
            return False
        return not self.nested or all(map(Shadow.unchanged, self.nested.values()))
