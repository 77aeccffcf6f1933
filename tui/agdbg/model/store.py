"""Keeps a recording's lines out of the way, and decodes payloads when they are looked at."""

import contextlib
import itertools
import operator
import tempfile
from collections.abc import Iterator
from typing import Any

import msgspec

from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.events import Line
from agent_hook.protocol.references import References

_BYTES_IN_MEMORY = 4 * 2**20


class Store:
    def __init__(self) -> None:
        self.size = 0
        """Bytes received, which is the offset to reconnect from."""
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._unfinished = bytearray()
        self.references = References(self.event)
        self.resolve = self.references.resolve

    @property
    def unfinished_line(self) -> bytes:
        return bytes(self._unfinished)

    def append(self, data: bytes) -> tuple[Iterator[int], list[bytes]]:
        """The offsets of the lines that `data` completes, and those lines."""
        offset = self.size - len(self._unfinished)
        self._file.seek(self.size)
        self._file.write(data)
        self.size += len(data)
        self._unfinished += data
        if b"\n" not in data:
            return iter(()), []
        *lines, rest = bytes(self._unfinished).split(b"\n")
        self._unfinished = bytearray(rest)
        return map(operator.add, itertools.accumulate(map(len, lines), initial=offset), itertools.count()), lines

    def lines_from(self, offset: int, about_bytes: int) -> tuple[list[bytes], int]:
        """Some whole lines, and the offset after them."""
        self._file.seek(offset)
        lines = [line for line in self._file.readlines(about_bytes) if line.endswith(b"\n")]
        return lines, offset + sum(map(len, lines))

    def lines(self) -> Iterator[tuple[bytes, Line]]:
        """Every line that can be read, as it is and decoded."""
        self._file.seek(0)
        for raw in list(self._file):
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield raw.rstrip() + b"\n", decode_line(raw)

    def event(self, offset: int) -> Any:
        self._file.seek(offset)
        return decode_line(self._file.readline())
