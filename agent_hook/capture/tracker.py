"""Records a value that is captured again and again, such as the state or a prompt, as deltas."""

from typing import Any, Protocol

from agent_hook.capture.shadows import Shadow
from agent_hook.capture.walk import walk
from agent_hook.protocol.deltas import Operation, delta
from agent_hook.protocol.values import ABSENT, Json

_INLINE_MEMBERS = 17
_LEAST_BYTES_BETWEEN_WHOLE_VALUES = 64 * 1024


class Version:
    """A large value at one moment. An event that holds it is written with a reference in its place."""

    __slots__ = ("id", "json")

    def __init__(self, json: Json) -> None:
        self.json = json
        self.id = 0
        """Of its `value` line. A later segment of the recording writes it again, under a new one."""


class ValueWriter(Protocol):
    def write_version(self, version: Version, base: Version | None, operations: list[Operation]) -> int:
        """Writes it as operations on `base` if it can, and else whole. Returns the bytes written."""


class Tracker:
    def __init__(self, writer: ValueWriter, recent: dict[int, Shadow] | None = None) -> None:
        self._recent = recent
        self._writer = writer
        self._shadow: Shadow | None = None
        self._base: Version | None = None
        self._bytes_until_whole = 0
        self.json: Json = ABSENT
        self.recorded: Json = None
        """What an event should hold for the value: itself when small, else a `Version`."""

    def update(self, live: Any, *, open_instance: bool = False) -> bool:
        """Captures `live`, and says whether it changed."""
        return self.record(self.walk(live, open_instance=open_instance))

    def walk(self, live: Any, *, open_instance: bool = False) -> Shadow:
        return walk(live, self._shadow, open_instance=open_instance, recent=self._recent)

    def record(self, shadow: Shadow) -> bool:
        is_small = shadow.size <= _INLINE_MEMBERS
        self._shadow = None if is_small else shadow  # A shadow keeps the program's objects alive.
        operations, self.json = delta(self.json, shadow.json), shadow.json
        if not operations:
            return False
        if is_small:
            self._base, self.recorded = None, self.json
            return True
        version = Version(self.json)
        if self._base is None or self._bytes_until_whole <= 0:
            # A whole value now and then bounds the work of seeking; spacing by bytes keeps the file linear.
            written = self._writer.write_version(version, None, [])
            self._bytes_until_whole = max(_LEAST_BYTES_BETWEEN_WHOLE_VALUES, 2 * written)
        else:
            self._bytes_until_whole -= self._writer.write_version(version, self._base, operations)
        self._base = self.recorded = version
        return True
