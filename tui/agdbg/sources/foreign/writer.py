"""Writes a foreign trace as recording lines."""

from agent_hook.capture.walk import capture
from agent_hook.protocol.events import FORMAT_VERSION, Header, Value
from agent_hook.protocol.values import Json, placeholder, reference
from agent_hook.storage.journal import LineWriter

NOT_IN_THE_TRACE = placeholder("opaque", "not in the trace")


class Writer(LineWriter):
    def __init__(self, name: str, *, timed: bool) -> None:
        super().__init__()
        self._lines: list[bytes] = []
        self.write_header(Header(format="agdbg", version=FORMAT_VERSION, pid=0, name=name, time=0, timed=timed))

    def append(self, line: bytes) -> None:
        self._lines.append(line)

    def take(self) -> bytes:
        lines, self._lines = self._lines, []
        return b"".join(lines)

    def shared(self, value: Json) -> Json:
        """A reference to the value, for something that many events repeat."""
        line = Value(id=0, value=capture(value))
        self.write_value(line)
        return reference(line.id)


class GrowingList:
    """A conversation's messages, each written once however many prompts hold it."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._items: list[Json] = []
        self._written = 0
        self._whole_at = 0
        self._id: int | None = None

    def append(self, item: Json) -> None:
        self._items.append(item)

    def reference(self) -> Json:
        if self._id is None or self._written < len(self._items):
            # Whole at each doubling, so that seeking stays bounded and the total stays linear.
            if self._id is None or len(self._items) > max(64, 2 * self._whole_at):
                value, self._whole_at = Value(id=0, value=self._items), len(self._items)
            else:
                splice = ["splice", [], self._written, 0, self._items[self._written :]]
                value = Value(id=0, base=self._id, operations=[splice])
            self._writer.write_value(value)
            self._id, self._written = value.id, len(self._items)
        return reference(self._id)

    def first(self, count: int) -> "GrowingList":
        """Another list, which starts as this one does."""
        shorter = GrowingList(self._writer)
        shorter._items = self._items[:count]
        return shorter
