"""httpx and its fork httpx2, which are built alike.

Requests are met one step below `send`: the `openai` client reads a response in another way if `send` is wrapped.
"""

import datetime
import functools
import weakref
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.callers import current_caller
from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import SEE_MODEL_CALLS, round_trip_for


class _Blocking(Exchange):
    def __init__(self, library: Any, send: Any, request: Any) -> None:
        super().__init__(str(request.url), request.headers, getattr(request, "_content", request.stream))
        self._library = library
        self._send = send
        self._request = request
        self._sign = caller.sign if self.is_signed and (caller := current_caller.get()) else None
        self.can_sign = self._sign is not None

    def _with_body(self, content: bytes) -> Any:
        request, headers = self._request, self._request.headers.copy()
        headers["content-length"] = str(len(content))
        return self._library.Request(
            "POST", request.url, headers=headers, content=content, extensions=request.extensions
        )

    def send(self, edited: bytes | None) -> Any:
        request = self._request if edited is None else self._with_body(edited)
        if edited is not None and self._sign is not None:
            self._sign(request)
        return self._send(request)

    def head(self, response: Any) -> Head:
        return Head.of(response.status_code, response.headers)

    def read(self, response: Any) -> Any:
        if hasattr(response, "_content"):  # An event hook or a mock has read it.
            return response, response.content
        try:
            return self._unread(response, b"".join(response.iter_raw()))
        except BaseException:
            response.close()
            raise

    def _unread(self, response: Any, raw: bytes) -> tuple[Any, bytes]:
        decoded = self._library.Response(200, headers=response.headers, content=raw, request=self._request).content
        response.elapsed = response.elapsed  # httpx2 keeps it in the stream that is replaced here.
        response.stream = self._library.ByteStream(raw)
        response.is_closed = response.is_stream_consumed = False
        return response, decoded

    def make(self, head: Head, content: bytes) -> Any:
        stream = self._library.ByteStream(content)
        response = self._library.Response(head.status, headers=head.headers, stream=stream, request=self._request)
        response.elapsed = datetime.timedelta()
        return response

    def tap(self, response: Any, pump: Pump) -> Any:
        if hasattr(response, "_content"):
            response = self.make(self.head(response).without_body(), response.content)
        is_compressed = self.head(response).is_compressed
        response.stream = _stream_class(self._library)(response.stream, pump, is_pumped=not is_compressed)
        if is_compressed:
            _pump_after_decoding(response, pump)
        return response


class _Awaiting(_Blocking):
    async def send(self, edited: bytes | None) -> Any:
        request = self._request if edited is None else self._with_body(edited)
        if edited is not None and self._sign is not None:
            await self._sign(request)
        return await self._send(request)

    async def read(self, response: Any) -> Any:
        if hasattr(response, "_content"):
            return response, response.content
        try:
            return self._unread(response, b"".join([chunk async for chunk in response.aiter_raw()]))
        except BaseException:
            await response.aclose()
            raise


class _Stream:
    """Stands for a response's `stream`. A second reader, as when an SDK drains it, goes on where the first stopped."""

    def __init__(self, real: Any, pump: Pump, *, is_pumped: bool) -> None:
        self._real = real
        self._pump = pump
        self._is_pumped = is_pumped
        self._chunks: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __iter__(self) -> Any:
        if not self._is_pumped:
            return iter(self._real)
        self._chunks = self._chunks or self._pump.blocking(iter(self._real))
        return self._chunks

    def __aiter__(self) -> Any:
        if not self._is_pumped:
            return aiter(self._real)
        self._chunks = self._chunks or self._pump.awaiting(aiter(self._real))
        return self._chunks

    def close(self) -> None:
        self._pump.closed()
        self._real.close()

    async def aclose(self) -> None:
        self._pump.closed()
        await self._real.aclose()


@functools.cache
def _stream_class(library: Any) -> type[_Stream]:
    return type("Stream", (_Stream, library.SyncByteStream, library.AsyncByteStream), {})


def _pump_after_decoding(response: Any, pump: Pump) -> None:
    """It refers to the response weakly: in a cycle, one that is dropped would stay open until a collection."""
    cls, itself, unread = type(response), weakref.ref(response), [pump]

    def read(method: str, through: str, chunk_size: int | None = None) -> Any:
        if not unread:
            return getattr(cls, method)(itself(), chunk_size)
        frames = getattr(unread.pop(), through)(getattr(cls, method)(itself()))
        return frames if chunk_size is None else getattr(cls, method)(cls(200, content=frames), chunk_size)

    def read_raw(method: str, *args: Any, **keywords: Any) -> Any:
        if unread:  # Otherwise `iter_bytes` is the one that asks.
            from agent_hook.adapters.wire.unseen import note_compressed_reply

            note_compressed_reply()
        return getattr(cls, method)(itself(), *args, **keywords)

    response.iter_raw = functools.partial(read_raw, "iter_raw")
    response.aiter_raw = functools.partial(read_raw, "aiter_raw")
    response.iter_bytes = functools.partial(read, "iter_bytes", "blocking")
    response.aiter_bytes = functools.partial(read, "aiter_bytes", "awaiting")


def watch(adapter: kit.Adapter, library: Any) -> None:
    def trip_of(kind: type[_Blocking], send: Any, request: Any) -> Any:
        return round_trip_for(request.method, request.url, lambda: kind(library, send, request))

    @adapter.patch(library.Client, "_send_handling_auth", without=SEE_MODEL_CALLS)
    def _blocking(original: Any) -> Any:
        def send(client: Any, request: Any, *args: Any, **keywords: Any) -> Any:
            trip = trip_of(_Blocking, lambda request: original(client, request, *args, **keywords), request)
            return original(client, request, *args, **keywords) if trip is None else trip.take()

        return send

    @adapter.patch(library.AsyncClient, "_send_handling_auth", without=SEE_MODEL_CALLS)
    def _awaiting(original: Any) -> Any:
        async def send(client: Any, request: Any, *args: Any, **keywords: Any) -> Any:
            trip = trip_of(_Awaiting, lambda request: original(client, request, *args, **keywords), request)
            return await (original(client, request, *args, **keywords) if trip is None else trip.take_async())

        return send
