"""Watches aiohttp's client."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy

from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import (
    NOTICE_MODEL_CALLS,
    SEE_MODEL_CALLS,
    adapter_for,
    note_websocket,
    round_trip_for,
)

adapter = adapter_for("aiohttp")


class _NoConnection:
    """What a `StreamReader` asks of its protocol."""

    connected = True
    _reading_paused = False

    def pause_reading(self, *_: Any, **__: Any) -> None:
        pass

    resume_reading = pause_reading


class _Reader(aiohttp.StreamReader):  # type: ignore[misc, unused-ignore]
    """Where a `StreamReader` waits to be fed, this one fetches its next bytes itself."""

    def __init__(self, pull: Callable[[], Awaitable[bytes]] | None, like: Any) -> None:
        """The reader that it is `like` says how long a line may be."""
        connection: Any = _NoConnection()
        super().__init__(connection, getattr(like, "_low_water", 2**24), loop=asyncio.get_running_loop())
        self._pull = pull

    async def _wait(self, func_name: str) -> None:
        if self._pull and (data := await self._pull()):
            self.feed_data(data)
        else:
            self.feed_eof()


def _reader_of(content: bytes, like: Any = None) -> _Reader:
    reader = _Reader(None, like)
    reader.feed_data(content)
    reader.feed_eof()
    return reader


class _Tapped(_Reader):
    def __init__(self, real: Any, pump: Pump) -> None:
        async def read() -> bytes | None:
            return await real.readany() or None

        super().__init__(lambda: pump.pull(read), real)
        self._real = real
        self._pump = pump

    def set_exception(self, *args: Any, **keywords: Any) -> None:
        """A response tells its reader in this way that it was closed or released."""
        self._pump.closed()
        self._real.set_exception(*args, **keywords)
        super().set_exception(*args, **keywords)


class _Exchange(Exchange):
    def __init__(self, send: Any, session: Any, url: Any, keywords: dict[str, Any]) -> None:
        self._url = session._build_url(url)
        if params := keywords.get("params"):
            self._url = self._url.update_query(params)
        self._headers = CIMultiDict(session.headers)
        self._headers.update(keywords.get("headers") or {})
        super().__init__(str(self._url), self._headers, _body(session, keywords))
        self._send = send
        self._decompresses = session.auto_decompress if (own := keywords.get("auto_decompress")) is None else own
        self._keywords: dict[str, Any] = keywords | {"raise_for_status": False}

    async def send(self, edited: bytes | None) -> Any:
        keywords = self._keywords
        if edited is not None:
            headers = CIMultiDict(keywords.get("headers") or {})
            headers.popall("content-length", None)
            payload = aiohttp.BytesPayload(edited, content_type="application/json")
            keywords = keywords | {"json": None, "data": payload, "headers": headers}
        return await self._send(**keywords)

    def head(self, response: Any) -> Head:
        return Head.of(response.status, response.headers)

    async def read(self, response: Any) -> Any:
        content = await response.read()
        response.content = _reader_of(content, response.content)
        response._body = None  # The program's own `read` then works as a first one does.
        response._traces = []
        return response, content

    def make(self, head: Head, content: bytes) -> Any:
        # The constructor wants a connection's parts, which differ with each release.
        response: Any = object.__new__(aiohttp.ClientResponse)
        response.method, response.status, response.reason = "POST", head.status, head.reason
        response.version, response.content = aiohttp.HttpVersion11, _reader_of(content)
        response._url = response._real_url = self._url
        response._headers = CIMultiDictProxy(CIMultiDict(head.headers))
        response._raw_headers = tuple((name.encode(), text.encode()) for name, text in head.headers.items())
        response._request_info = aiohttp.RequestInfo(self._url, "POST", CIMultiDictProxy(self._headers), self._url)
        response._cache, response._traces, response._loop = {}, [], asyncio.get_running_loop()
        return response

    def for_a_replay(self, error: Exception) -> Exception:
        if isinstance(error, aiohttp.ClientConnectorError) and hasattr(error._conn_key, "_replace"):
            return type(error)(error._conn_key._replace(ssl=error.ssl is not False), error.args[1])
        return error

    def can_tap(self, head: Head) -> bool:
        return self._decompresses or not head.is_compressed

    def tap(self, response: Any, pump: Pump) -> Any:
        response.content = _Tapped(response.content, pump)
        return response


def _body(session: Any, keywords: dict[str, Any]) -> Any:
    """None for a form, and for JSON that aiohttp will itself refuse."""
    data, given = keywords.get("data"), keywords.get("json")
    if given is not None and data is None:
        with contextlib.suppress(TypeError, ValueError):
            return (getattr(session, "_json_serialize_bytes", None) or session.json_serialize)(given)
    if isinstance(data, Mapping | list | tuple | aiohttp.FormData | aiohttp.MultipartWriter):
        return None
    return data._value if isinstance(data, aiohttp.BytesPayload) else data


@adapter.patch(aiohttp.ClientSession, "_request", without=SEE_MODEL_CALLS)
def _watched(original: Any) -> Any:
    async def request(session: Any, method: str, str_or_url: Any, **keywords: Any) -> Any:
        def describe() -> Exchange:
            return _Exchange(functools.partial(original, session, method, str_or_url), session, str_or_url, keywords)

        # A path may be relative to the session's base URL.
        trip = round_trip_for(method, f"{session._base_url or ''}/{str_or_url}".replace("//", "/"), describe)
        if trip is None:
            return await original(session, method, str_or_url, **keywords)
        response = await trip.take_async()
        check = session.raise_for_status if keywords.get("raise_for_status") is None else keywords["raise_for_status"]
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    return request


@adapter.patch(aiohttp.ClientSession, "_ws_connect", without=NOTICE_MODEL_CALLS, still_holds=True)
def _noting(original: Any) -> Any:
    async def connect(session: Any, url: Any, *args: Any, **keywords: Any) -> Any:
        note_websocket(url)
        return await original(session, url, *args, **keywords)

    return connect
