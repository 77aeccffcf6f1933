"""Watches `urllib.request`, below the handlers that turn a status into an `HTTPError`."""

import copy
import http.client
import io
import types
from typing import Any
from urllib.request import OpenerDirector

from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import SEE_MODEL_CALLS, adapter_for, round_trip_for
from agent_hook.adapters.wire.transports.bodies import Body

adapter = adapter_for("urllib")


class _Exchange(Exchange):
    def __init__(self, send: Any, request: Any) -> None:
        super().__init__(request.full_url, dict(request.header_items()), request.data)
        if "Content-type" not in request.headers:  # urllib itself calls any body a form.
            self.headers.pop("content-type", None)
        self._send = send
        self._request = request

    def send(self, edited: bytes | None) -> Any:
        request = self._request
        if edited is not None:
            request = copy.copy(request)
            request.headers, request.unredirected_hdrs = dict(request.headers), dict(request.unredirected_hdrs)
            request.data = edited  # This drops the old length.
        return self._send(request)

    def head(self, response: Any) -> Head:
        return Head.of(response.status, response.headers)

    def read(self, response: Any) -> Any:
        with response:
            content = response.read()
        return self._response(response, Body.of(content), len(content)), content

    def make(self, head: Head, content: bytes) -> Any:
        headers = http.client.HTTPMessage()
        for name, text in head.headers.items():
            headers[name] = text
        like = types.SimpleNamespace(status=head.status, reason=head.reason, headers=headers)
        return self._response(like, Body.of(content), len(content))

    def can_tap(self, head: Head) -> bool:
        return not head.is_compressed

    def tap(self, response: Any, pump: Pump) -> Any:
        return self._response(response, Body(lambda _: iter(response.read1, b""), response, pump), None)

    def _response(self, like: Any, body: Body, length: int | None) -> Any:
        socket: Any = types.SimpleNamespace(makefile=lambda _: io.BufferedReader(body))
        response: Any = http.client.HTTPResponse(socket, method="POST")
        response.url, response.version = self._request.full_url, getattr(like, "version", 11)
        response.status = response.code = like.status
        response.reason = response.msg = getattr(like, "reason", "")
        response.headers, response.length, response.chunked, response.will_close = like.headers, length, False, True
        return response


@adapter.patch(OpenerDirector, "_open", without=SEE_MODEL_CALLS)
def _watched(original: Any) -> Any:
    def open_request(opener: Any, request: Any, data: Any = None) -> Any:
        def describe() -> Exchange:
            return _Exchange(lambda request: original(opener, request, data), request)

        trip = round_trip_for(request.get_method(), request.full_url, describe)
        return original(opener, request, data) if trip is None else trip.take()

    return open_request
