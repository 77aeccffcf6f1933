"""Puts a relay between a stream and the program, which keeps the very object that the client gave it.

A `Stream` is tapped where it yields its typed chunks, and a raw response where it yields its bytes.
"""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from typing import Any

from agent_hook.adapters.wire import sse
from agent_hook.adapters.wire.exchange import as_json, http_response_of
from agent_hook.adapters.wire.flow import Wait
from agent_hook.adapters.wire.relay import Piece, Relay
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_END = object()


class _Pump:
    """Moves the chunks of a stream through a relay."""

    def __init__(self, relay: Relay, encode: Callable[[Json], Any]) -> None:
        self._relay = relay
        self._encode = encode
        self._is_reading = False
        self._is_over = False
        self._error: Exception | None = None
        weakref.finalize(self, relay.abandon).atexit = False  # A stream that is dropped unread.

    def pieces(self, chunk: Any) -> Iterable[Piece]:
        return () if chunk is _END else [Piece(shielded(as_json)(chunk), chunk)]

    def advance(self, read: Wait) -> Flow[list[Any] | None]:
        """None after the end."""
        if self._is_over:
            try:
                if self._error is not None:
                    raise self._error
                return None
            finally:
                self._error = None
        self._is_reading = True
        try:
            chunk = yield read
        except Exception as error:
            chunk, self._error = _END, error
        finally:
            self._is_reading = False
        passing = []
        for piece in self.pieces(chunk):
            passing += yield from self._relay.take(piece, self._encode)
        if chunk is _END:
            self._is_over = True
            self._error = self._error or (yield from self._relay.recorded_error())
            passing += yield from self._relay.finish(self._encode, self._error)
        return passing

    def closed(self) -> None:
        if not self._is_reading:  # The client itself closes the response when it reads its end.
            self._relay.abandon()

    def blocking(self, source: Any) -> Generator[Any, None, None]:
        read = _reading(source)
        try:
            while (passing := follow(self.advance(read))) is not None:
                yield from passing
        finally:
            self._relay.abandon()
            if inspect.isgenerator(source):
                source.close()

    async def awaiting(self, source: Any) -> AsyncGenerator[Any, None]:
        read = _reading(source)
        try:
            while (passing := await follow_async(self.advance(read))) is not None:
                for chunk in passing:
                    yield chunk
        finally:
            self._relay.abandon()
            if inspect.isasyncgen(source):
                await source.aclose()


def _reading(source: Any) -> Wait:
    return Wait(lambda: next(source, _END), lambda: anext(source, _END))


class _BytePump(_Pump):
    def __init__(self, relay: Relay) -> None:
        super().__init__(relay, sse.frame)
        self._unframed = b""

    def pieces(self, chunk: Any) -> Iterable[Piece]:
        if chunk is _END:
            frames = [self._unframed] if self._unframed else []
        else:
            frames, self._unframed = sse.split(self._unframed + chunk)
        return [Piece(sse.read(frame), frame) for frame in frames]


@shielded
def tap(answer: Any, client: Any, relay: Relay) -> None:
    response = http_response_of(answer) or getattr(answer, "response", None)
    if hasattr(answer, "_iterator") and hasattr(answer, "_cast_to"):
        cast_to = answer._cast_to
        pump = _Pump(relay, lambda event: client._process_response_data(data=event, cast_to=cast_to, response=response))
        source = answer._iterator
        answer._iterator = pump.awaiting(source) if hasattr(source, "__anext__") else pump.blocking(source)
    elif response is not None and sse.MEDIA_TYPE in response.headers.get("content-type", ""):
        pump = _BytePump(relay)
        _tap_bytes(response, pump)
    else:
        relay.abandon()
        return
    _notice_closing(response, pump)


# What is set on a response refers to it weakly: in a cycle, one that is dropped would stay open until a collection.


def _tap_bytes(response: Any, pump: _Pump) -> None:
    cls, itself = type(response), weakref.ref(response)
    unread = [pump]

    def iter_bytes(chunk_size: int | None = None) -> Any:
        if not unread:
            return cls.iter_bytes(itself(), chunk_size)
        frames = unread.pop().blocking(cls.iter_bytes(itself()))
        return frames if chunk_size is None else cls(200, content=frames).iter_bytes(chunk_size)

    def aiter_bytes(chunk_size: int | None = None) -> Any:
        if not unread:
            return cls.aiter_bytes(itself(), chunk_size)
        frames = unread.pop().awaiting(cls.aiter_bytes(itself()))
        return frames if chunk_size is None else cls(200, content=frames).aiter_bytes(chunk_size)

    response.iter_bytes, response.aiter_bytes = iter_bytes, aiter_bytes


def _notice_closing(response: Any, pump: _Pump) -> None:
    cls, itself, closed = type(response), weakref.ref(response), weakref.WeakMethod(pump.closed)

    def notice() -> Any:
        if (tell := closed()) is not None:
            tell()
        return itself()

    def close() -> None:
        if (live := notice()) is not None:
            cls.close(live)

    async def aclose() -> None:
        if (live := notice()) is not None:
            await cls.aclose(live)

    response.close, response.aclose = close, aclose
