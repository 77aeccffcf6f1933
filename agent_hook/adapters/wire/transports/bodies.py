"""A response's body for the clients that read it as a file: requests, botocore and urllib."""

import io
from collections.abc import Callable, Generator, Iterator
from typing import Any

from agent_hook.adapters.wire.exchange import Pump

Source = Callable[[int | None], Iterator[bytes]]
"""From the size of the program's first read, the chunks of the body."""


class Body(io.RawIOBase):
    """It reads as urllib3's response does. Whatever else is asked of it goes to the `real` one that it stands for."""

    def __init__(self, source: Source, real: Any = None, pump: Pump | None = None) -> None:
        self._source = source
        self._real = real
        self._pump = pump
        self._chunks: Iterator[bytes] | None = None
        self._rest = memoryview(b"")

    @classmethod
    def of(cls, content: bytes, real: Any = None) -> "Body":
        return cls(lambda _: iter([content]), real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def readable(self) -> bool:
        return True

    def read1(self, amt: int | None = None, decode_content: bool | None = None) -> bytes:
        amt = None if amt is None or amt < 0 else amt
        if self._chunks is None:
            self._chunks = self._pump.blocking(self._source(amt)) if self._pump else self._source(amt)
        rest = self._rest or memoryview(next(self._chunks, b""))
        taken = rest[:amt]
        self._rest = rest[len(taken) :]
        return bytes(taken)

    def stream(self, amt: int | None = 2**16, decode_content: bool | None = None) -> Iterator[bytes]:
        while chunk := self.read1(amt):
            yield chunk

    def read(self, amt: int | None = None, decode_content: bool | None = None, cache_content: bool = False) -> bytes:
        if amt is None or amt < 0:
            return b"".join(self.stream())
        data = b""
        while len(data) < amt and (chunk := self.read1(amt - len(data))):
            data += chunk
        return data

    def readinto(self, buffer: Any) -> int:
        chunk = self.read1(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        if self._pump is not None:
            self._pump.closed()
        if isinstance(self._chunks, Generator) and not getattr(self._chunks, "gi_running", False):
            self._chunks.close()
        if self._real is not None:
            self._real.close()
        super().close()
