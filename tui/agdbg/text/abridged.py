"""Keeps `agdbg log --json` as long as the recording: a large value is printed as its change from an earlier line."""

import msgspec

from agent_hook.findings.observed import Recent
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.values import TAG, Json

_LARGE_BYTES = 32 * 1024
_FIELDS = ("args", "result", "state")


class Abridger:
    def __init__(self) -> None:
        self._latest = Recent()
        """The last large value in each field: of the calls of one kind, and of those that share their name too."""

    def abridged(self, line: dict[str, Json]) -> dict[str, Json]:
        """It must be given every line that is printed, and no other."""
        return line | {field: self._value(line, field) for field in _FIELDS if isinstance(line.get(field), dict | list)}

    def _value(self, line: dict[str, Json], field: str) -> Json:
        value, slots = line[field], [(field, line.get("kind"), line.get("name")), (field, line.get("kind"))]
        shown, size = value, None
        if earlier := next(filter(None, map(self._latest.get, slots)), None):
            seq, base, base_size = earlier
            operations = delta(base, value)
            is_growth = all(verb == "splice" and not rest[1] for verb, _, *rest in operations)
            size = base_size if is_growth else _size(value)  # Encoding each prompt would cost what printing it does.
            if size >= _LARGE_BYTES and _size(operations) < size / 2:
                shown = {TAG: "changed", "since": seq, "operations": operations}
        size = size or _size(value)
        for slot in slots if size >= _LARGE_BYTES else ():
            self._latest.put(slot, (line["seq"], value, size))
        return shown


def _size(value: Json) -> int:
    return len(msgspec.json.encode(value))
