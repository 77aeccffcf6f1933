"""Keeps `agdbg log --json` as long as the recording: a large value is printed as its change from an earlier line."""

import msgspec

from agdbg.model.entries import Entry
from agent_hook.findings.observed import Recent
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.values import TAG, Json

_LARGE_BYTES = 32 * 1024
_MEASURED_AT_ONCE = 32
_FIELDS = ("args", "result", "state")


class Abridger:
    def __init__(self) -> None:
        self._latest = Recent()
        """The last large value in each field, for ever wider circles of calls."""

    def abridged(self, line: dict[str, Json], entry: Entry | None) -> dict[str, Json]:
        """It must be given every line that is printed, and no other."""
        fields = [field for field in _FIELDS if isinstance(line.get(field), dict | list)]
        if not fields or entry is None or entry.run is None:
            return line
        # Conversations that go on side by side each repeat their own past.
        conversation = entry.run.thread_id or entry.run.number
        kind, caller = line.get("kind"), entry.parent and entry.parent.name
        circles = [(kind, conversation, line.get("name"), caller), (kind, conversation), (kind,)]
        return line | {
            field: self._value(line[field], line["seq"], [(field, *circle) for circle in circles]) for field in fields
        }

    def _value(self, value: Json, seq: int, slots: list[object]) -> Json:
        if not _is_larger(value, _LARGE_BYTES):
            return value
        earlier = dict(filter(None, map(self._latest.get, slots)))
        for slot in slots:
            self._latest.put(slot, (seq, value))
        for since, base in earlier.items():
            operations = delta(base, value)
            if _is_larger(value, 2 * len(msgspec.json.encode(operations))):
                return {TAG: "changed", "since": since, "operations": operations}
        return value


def _is_larger(value: Json, limit: int) -> bool:
    """Than so many bytes of JSON. It stops there, since encoding each prompt would cost what printing it does."""
    return _room_after(value, limit) < 0


def _room_after(value: Json, room: int) -> int:
    if isinstance(value, dict) and len(value) <= _MEASURED_AT_ONCE:
        for key, child in value.items():
            room = _room_after(child, room - len(key) - len('"":,')) if room >= 0 else room
        return room
    if not isinstance(value, list):
        return room - len(msgspec.json.encode(value))
    for start in range(0, len(value), _MEASURED_AT_ONCE):
        if (room := room - len(msgspec.json.encode(value[start : start + _MEASURED_AT_ONCE]))) < 0:
            break
    return room
