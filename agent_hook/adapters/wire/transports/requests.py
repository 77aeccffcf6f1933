"""Watches requests."""

from typing import Any

import requests

from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import SEE_MODEL_CALLS, adapter_for, round_trip_for
from agent_hook.adapters.wire.transports.bodies import Body

adapter = adapter_for("requests")


class _Exchange(Exchange):
    def __init__(self, send: Any, request: Any) -> None:
        super().__init__(request.url, request.headers, request.body)
        self._send = send
        self._request = request

    def send(self, edited: bytes | None) -> Any:
        request = self._request
        if edited is not None:
            request = request.copy()
            request.body, request.headers["Content-Length"] = edited, str(len(edited))
        return self._send(request)

    def head(self, response: Any) -> Head:
        return Head.of(response.status_code, response.headers)

    def read(self, response: Any) -> Any:
        content = response.content or b""
        response.raw = Body.of(content, response.raw)
        return response, content

    def make(self, head: Head, content: bytes) -> Any:
        response = requests.Response()
        response.status_code, response.reason, response.raw = head.status, head.reason, Body.of(content)
        response.url, response.request = self._request.url, self._request
        response.headers.update(head.headers)
        response.encoding = requests.utils.get_encoding_from_headers(response.headers)
        return response

    def tap(self, response: Any, pump: Pump) -> Any:
        if response._content is not False or not hasattr(response.raw, "stream"):  # A hook or a mock has the body.
            response = self.make(self.head(response).without_body(), response.content)
        raw = response.raw
        response.raw = Body(lambda size: raw.stream(size, decode_content=True), raw, pump)
        return response


@adapter.patch(requests.Session, "send", without=SEE_MODEL_CALLS)
def _watched(original: Any) -> Any:
    def send(session: Any, request: Any, **keywords: Any) -> Any:
        def describe() -> Exchange:
            return _Exchange(lambda request: original(session, request, **keywords | {"stream": True}), request)

        trip = round_trip_for(getattr(request, "method", None), getattr(request, "url", None), describe)
        if trip is None:
            return original(session, request, **keywords)
        response = trip.take()
        if not keywords.get("stream", session.stream):
            _ = response.content
        return response

    return send
