"""Keeps a recording's lines out of the way, and decodes payloads when they are looked at."""

import contextlib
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

    def lines(self) -> Iterator[tuple[bytes, Line]]:
        """Every line that can be read, as it is and decoded."""
        self._file.seek(0)
        for raw in list(self._file):
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield raw.rstrip() + b"\n", decode_line(raw)

    def event(self, offset: int) -> Any:
        self._file.seek(offset)
        return decode_line(self._file.readline())
