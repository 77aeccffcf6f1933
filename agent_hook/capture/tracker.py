"""Records a value that is captured again and again, such as the state or a prompt, as deltas."""

from typing import Any, Protocol

from agent_hook.capture.walk import Shadow, walk
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.events import Value
from agent_hook.protocol.values import ABSENT, Json, reference

_INLINE_MEMBERS = 16
_LEAST_BYTES_BETWEEN_WHOLE_VALUES = 64 * 1024


class ValueWriter(Protocol):
    def write_value(self, value: Value) -> int:
        """Gives the value its id, and returns the bytes written."""


class Tracker:
    def __init__(self, writer: ValueWriter) -> None:
        self._writer = writer
        self._shadow: Shadow | None = None
        self._base: int | None = None
        self._bytes_until_whole = 0
        self.json: Json = ABSENT
        self.recorded: Json = None
        """What an event should hold for the value: itself when small, else a reference."""

    def update(self, live: Any, *, open_instance: bool = False) -> bool:
        """Captures `live`, and says whether it changed."""
        shadow = walk(live, self._shadow, open_instance=open_instance)
        is_small = shadow.size <= _INLINE_MEMBERS
        self._shadow = None if is_small else shadow  # A shadow keeps the program's objects alive.
        operations, self.json = delta(self.json, shadow.json), shadow.json
        if not operations:
            return False
        if is_small:
            self._base, self.recorded = None, self.json
            return True
        if self._base is None or self._bytes_until_whole <= 0:
            # A whole value now and then bounds the work of seeking; spacing by bytes keeps the file linear.
            value = Value(id=0, value=self.json)
            self._bytes_until_whole = max(_LEAST_BYTES_BETWEEN_WHOLE_VALUES, 2 * self._writer.write_value(value))
        else:
            value = Value(id=0, base=self._base, operations=operations)
            self._bytes_until_whole -= self._writer.write_value(value)
        self._base, self.recorded = value.id, reference(value.id)
        return True
