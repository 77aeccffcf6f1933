"""Resolves references to a recording's `value` lines, rebuilding deltas on demand."""

import bisect
import collections
from array import array
from collections.abc import Callable
from typing import Any

import msgspec

from agent_hook.protocol.deltas import apply
from agent_hook.protocol.events import Value
from agent_hook.protocol.values import TAG, Json, placeholder

_CACHED_VALUES = 64
_LANDMARKS = 32
_BETWEEN_LANDMARKS = 13
"""A prime, so that the state and the prompt, which take turns, both get some."""
_CACHED_TEXT_CHARACTERS = 12 * 2**20
_COST_OF_AN_ENTRY = 400
_CONTAINERS = (list, dict)
LOST = placeholder("lost", "value")


class References:
    def __init__(self, read_line: Callable[[int], Any]) -> None:
        """`read_line` decodes the line at an offset."""
        self._read_line = read_line
        self._ids = array("q")
        self._offsets = array("q")
        self._values: collections.OrderedDict[int, Json] = collections.OrderedDict()
        self._landmarks: dict[int, Json] = {}
        """A few of the values that were forgotten. A reader that lags behind another then replays only a few deltas."""
        self._forgotten = 0
        self._texts: dict[int, str] = {}
        self._text_characters = 0

    def index(self, value_id: int, offset: int) -> None:
        place = bisect.bisect_right(self._ids, value_id)  # At or near the end.
        self._ids.insert(place, value_id)
        self._offsets.insert(place, offset)

    def resolve(self, value: Json) -> Json:
        """`value` with every reference replaced by what it refers to."""
        if type(value) is list:
            return [self.resolve(item) if type(item) in _CONTAINERS else item for item in value]
        if type(value) is not dict:
            return value
        if value.get(TAG) == "ref":
            return self._value(value["id"]) if type(value.get("id")) is int else LOST
        return {key: self.resolve(child) if type(child) in _CONTAINERS else child for key, child in value.items()}

    def _value(self, value_id: int) -> Json:
        if value_id in self._texts:
            return self._texts[value_id]
        chain: list[Value] = []
        base: int | None = value_id
        while base is not None and base not in self._values and base not in self._landmarks:
            place = bisect.bisect_right(self._ids, base) - 1
            if place < 0 or self._ids[place] != base or (chain and base >= chain[-1].id):
                return LOST
            chain.append(self._read_line(self._offsets[place]))
            base = chain[-1].base
        value = None if base is None else (self._values if base in self._values else self._landmarks)[base]
        try:
            for steps_left, link in reversed(list(enumerate(chain))):
                value = self.resolve(link.value) if link.base is None else apply(value, self.resolve(link.operations))
                if steps_left < _CACHED_VALUES // 4:  # Moving up the timeline asks for these next.
                    self._remember(link.id, value)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError, msgspec.DecodeError):
            return LOST
        if value_id in self._values:
            self._values.move_to_end(value_id)
        return value

    def _remember(self, value_id: int, value: Json) -> None:
        if isinstance(value, str):
            self._text_characters += len(value) + _COST_OF_AN_ENTRY
            if self._text_characters > _CACHED_TEXT_CHARACTERS:
                self._texts, self._text_characters = {}, len(value)
            self._texts[value_id] = value
            return
        self._values[value_id] = value
        if len(self._values) > _CACHED_VALUES:
            oldest, forgotten = self._values.popitem(last=False)
            self._forgotten += 1
            if self._forgotten % _BETWEEN_LANDMARKS == 0:
                self._landmarks[oldest] = forgotten
                if len(self._landmarks) > _LANDMARKS:
                    del self._landmarks[next(iter(self._landmarks))]
