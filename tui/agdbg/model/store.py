"""Keeps a recording's lines out of the way, and decodes payloads when they are looked at."""

import collections
import tempfile
from collections.abc import Iterator
from typing import Any

import msgspec

from agent_hook.protocol.deltas import apply
from agent_hook.protocol.events import Value, decode_line
from agent_hook.protocol.values import TAG, Json, placeholder

_BYTES_IN_MEMORY = 32 * 2**20
_CACHED_VALUES = 64
_CACHED_TEXT_CHARACTERS = 64 * 2**20
LOST = placeholder("lost", "value")


class Store:
    def __init__(self) -> None:
        self.size = 0
        """Bytes received, which is the offset to reconnect from."""
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._unfinished = bytearray()
        self._value_offsets: dict[int, int] = {}
        self._values: collections.OrderedDict[int, Json] = collections.OrderedDict()
        self._texts: dict[int, str] = {}
        self._text_characters = 0

    @property
    def unfinished_line(self) -> bytes:
        return bytes(self._unfinished)

    def append(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The lines that `data` completes, each with its offset."""
        offset = self.size - len(self._unfinished)
        self._file.seek(self.size)
        self._file.write(data)
        self.size += len(data)
        self._unfinished += data
        if b"\n" in data:
            *lines, rest = bytes(self._unfinished).split(b"\n")
            self._unfinished = bytearray(rest)
            for line in lines:
                yield offset, line
                offset += len(line) + 1

    def index_value(self, value_id: int, offset: int) -> None:
        self._value_offsets[value_id] = offset

    def event(self, offset: int) -> Any:
        self._file.seek(offset)
        return decode_line(self._file.readline())

    def resolve(self, value: Json) -> Json:
        """`value` with every reference replaced by what it refers to."""
        if type(value) is list:
            return [self.resolve(item) for item in value]
        if type(value) is not dict:
            return value
        if value.get(TAG) == "ref":
            return self._value(value.get("id", 0))
        return {key: self.resolve(child) for key, child in value.items()}

    def _value(self, value_id: int) -> Json:
        if value_id in self._texts:
            return self._texts[value_id]
        chain: list[Value] = []
        base: int | None = value_id
        while base is not None and base not in self._values:
            if base not in self._value_offsets or (chain and base >= chain[-1].id):
                return LOST
            chain.append(self.event(self._value_offsets[base]))
            base = chain[-1].base
        value = None if base is None else self._values[base]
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
            self._text_characters += len(value)
            if self._text_characters > _CACHED_TEXT_CHARACTERS:
                self._texts, self._text_characters = {}, len(value)
            self._texts[value_id] = value
            return
        self._values[value_id] = value
        if len(self._values) > _CACHED_VALUES:
            self._values.popitem(last=False)
