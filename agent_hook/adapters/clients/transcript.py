"""The events of a stream, kept so that a replay can send them again. Most differ from the last in a value or two."""

import copy
from collections.abc import Iterator

from agent_hook.capture.walk import capture
from agent_hook.codec.reviving import revive
from agent_hook.errors import Refused
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path, children, is_object, is_whole, same

_MOST_EVENTS = 100_000


class Transcript:
    """An event shaped like the one before is kept as a list: the number of each value that changed, then that value."""

    def __init__(self) -> None:
        self.packed: list[Json] | None = []
        """None once an event could not be kept whole."""
        self._last: list[tuple[Path, Json]] = []

    def add(self, event: Json) -> None:
        if self.packed is None:
            return
        packed, self.packed = self.packed, None
        captured = capture(event)
        if len(packed) >= _MOST_EVENTS or not is_whole(captured):
            return
        last, self._last = self._last, list(_values(captured))
        if [path for path, _ in last] == [path for path, _ in self._last]:
            changed = [(at, new) for at, (_, new) in enumerate(self._last) if not same(last[at][1], new)]
            captured = [part for pair in changed for part in pair]
        packed.append(captured)
        self.packed = packed


def unpack(packed: list[Json] | None) -> list[Json]:
    if packed is None:
        raise Refused("its stream was redacted or not recorded whole")
    events: list[Json] = []
    for entry in packed:
        event = entry
        if isinstance(entry, list):
            event = copy.deepcopy(events[-1])
            paths = [path for path, _ in _values(event)]
            for at, value in zip(entry[::2], entry[1::2], strict=True):
                lookup(event, paths[at][:-1])[paths[at][-1]] = value
        events.append(event)
    return [revive(event, None, ("result", number)) for number, event in enumerate(events)]


def _values(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Unlike `leaves`, with empty lists and objects, so that equal paths mean an equal shape."""
    if not path or (value and (is_object(value) or isinstance(value, list))):
        for key, child in children(value):
            yield from _values(child, (*path, key))
    else:
        yield path, value
