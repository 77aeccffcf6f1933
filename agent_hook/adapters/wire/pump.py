"""Moves a stream's bytes through a relay, one frame for each read of the program."""

import inspect
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator

from agent_hook.adapters.wire.flow import Wait, client_method
from agent_hook.adapters.wire.framings import Framing
from agent_hook.adapters.wire.relay import Piece, Relay
from agent_hook.kit import Flow, follow, follow_async, shielded


class FramePump:
    def __init__(self, relay: Relay, framing: Framing) -> None:
        self._relay = relay
        self._framing = framing
        self._read_frame = shielded(framing.read)
        self._buffer = bytearray()
        """From the start of the next frame."""
        self._searched = 0
        self._passed = 0
        """How much of the buffer the program already has."""
        self._is_reading = False
        self._is_over = False
        self._error: Exception | None = None
        weakref.finalize(self, relay.abandon).atexit = False  # A stream that is dropped unread.

    def _advance(self, read: Wait) -> Flow[bytes]:
        """The program's next bytes, or none after the end. `read` gives the provider's next bytes, or None."""
        while not self._is_over:
            if self._searched < len(self._buffer) and (piece := self._next_frame()):
                passing = yield from self._relay.take(piece)
            elif len(self._buffer) > self._passed and not self._relay.may_hold_back():
                passing, self._passed = bytes(self._buffer[self._passed :]), len(self._buffer)
            else:
                self._is_reading = True
                try:
                    chunk = yield read
                except Exception as error:
                    chunk, self._error = None, error
                finally:
                    self._is_reading = False
                self._buffer += chunk or b""
                passing = (yield from self._finish()) if chunk is None else b""
            if passing:
                return passing
        try:
            if self._error is not None:
                raise self._error
            return b""
        finally:
            self._error = None

    @shielded
    def _next_frame(self) -> Piece | None:
        searched, self._searched = self._searched, len(self._buffer)
        end = self._framing.frame_end(self._buffer, searched)
        return None if end is None else self._cut(end)

    def _cut(self, end: int) -> Piece:
        frame, passed = bytes(self._buffer[:end]), self._passed
        del self._buffer[:end]
        self._searched = self._passed = 0
        return Piece(self._read_frame(frame), frame[passed:], passed > 0)

    def _finish(self) -> Flow[bytes]:
        self._is_over = True
        passing = (yield from self._relay.take(self._cut(len(self._buffer)))) if self._buffer else b""
        self._error = self._error or (yield from self._relay.recorded_error())
        return passing + (yield from self._relay.finish(self._error or self._relay.cut_short()))

    async def pull(self, read: Callable[[], Awaitable[bytes | None]]) -> bytes:
        return await follow_async(self._advance(client_method(read)))

    def closed(self) -> None:
        if not self._is_reading:  # A client itself closes the response when it reads its end.
            self._relay.abandon()

    def blocking(self, source: Iterator[bytes]) -> Generator[bytes, None, None]:
        read = client_method(next, source, None)
        try:
            while passing := follow(self._advance(read)):
                yield passing
        finally:
            self._relay.abandon()
            if inspect.isgenerator(source):
                source.close()

    async def awaiting(self, source: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
        read = client_method(anext, source, None)
        try:
            while passing := await follow_async(self._advance(read)):
                yield passing
        finally:
            self._relay.abandon()
            if inspect.isasyncgen(source):
                await source.aclose()
