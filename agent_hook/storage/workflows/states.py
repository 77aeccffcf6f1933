"""A workflow's state: the content of every record, written so that one record's change costs the same among many."""

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.deltas import Operation
from agent_hook.protocol.events import Snapshot, Value
from agent_hook.protocol.records import short_id
from agent_hook.protocol.values import Json, reference
from agent_hook.storage.journal import LineWriter

# A diff visits every key beside the one that changed, so records are kept in pages: `records`, `records_2`, …
_PAGE = 250
_LEAST_BYTES_BETWEEN_WHOLE_VALUES = 64 * 1024


class RecordStates:
    def __init__(self, writer: LineWriter) -> None:
        self.state: dict[str, dict[str, Json]] = {}
        self._writer = writer
        self._places: dict[str, tuple[str, str]] = {}
        self._operations: list[Operation] = []
        self._base: int | None = None
        self._bytes_until_whole = 0

    def __contains__(self, record: str) -> bool:
        return record in self._places

    def content(self, record: str) -> dict[str, Json]:
        page, key = self._places[record]
        return dict(self.state[page][key])

    def add(self, record: str, content: dict[str, Json]) -> None:
        number = len(self._places) // _PAGE + 1
        page = "records" if number == 1 else f"records_{number}"
        if page not in self.state:
            self._operations.append(["set", [page], {}])
        key = safe_text(record if short_id(record) in self.state.get(page, ()) else short_id(record))
        self._places[record] = page, key
        self._operations.append(["set", [page, key], content])
        self._put(record, content)

    def update(self, record: str, changed: dict[str, Json]) -> None:
        self._operations += [["set", [*self._places[record], name], value] for name, value in changed.items()]
        self._put(record, self.content(record) | changed)

    def _put(self, record: str, content: dict[str, Json]) -> None:
        """On copies, since a `watch` compares the state with an earlier one."""
        page, key = self._places[record]
        self.state = {**self.state, page: {**self.state.get(page, {}), key: content}}

    def write(self, call: int, when: float) -> None:
        """Records what changed since the last time, as the work of `call`."""
        if not self._operations:
            return
        if self._bytes_until_whole <= 0:
            value = Value(id=0, value=self.state)
            self._bytes_until_whole = max(_LEAST_BYTES_BETWEEN_WHOLE_VALUES, self._writer.write_value(value))
        else:
            value = Value(id=0, base=self._base, operations=self._operations)
            self._bytes_until_whole -= self._writer.write_value(value)
        self._base, self._operations = value.id, []
        self._writer.write(Snapshot(call=call, state=reference(value.id)), when)
