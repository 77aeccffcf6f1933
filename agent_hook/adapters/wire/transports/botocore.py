"""Watches botocore, at the endpoint, which can sign an edited request again."""

import weakref
from typing import Any

from botocore.awsrequest import AWSResponse
from botocore.endpoint import Endpoint

from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import replaces, turn_for
from agent_hook.adapters.wire.transports.bodies import Body

_made_from: weakref.WeakKeyDictionary[Any, tuple[dict[str, Any], Any]] = weakref.WeakKeyDictionary()
"""For each signed request, its parameters and its operation."""


class _Exchange(Exchange):
    def __init__(self, send: Any, endpoint: Any, request: Any) -> None:
        super().__init__(request.url, request.headers, request.body)
        self.can_sign = request in _made_from
        self._send = send
        self._endpoint = endpoint
        self._request = request

    def send(self, edited: bytes | None) -> Any:
        request = self._request
        if edited is not None:
            params, operation = _made_from[request]
            request = self._endpoint.create_request(params | {"body": edited}, operation)
        return self._send(self._endpoint, request)

    def head(self, response: Any) -> Head:
        return Head.of(response.status_code, response.headers)

    def read(self, response: Any) -> Any:
        content = response.content
        response.raw = Body.of(content, response.raw)
        return response, content

    def make(self, head: Head, content: bytes) -> Any:
        return AWSResponse(self._request.url, head.status, head.headers, Body.of(content))

    def tap(self, response: Any, pump: Pump) -> Any:
        response.raw = Body(response.raw.stream, response.raw, pump)
        return response


@replaces(Endpoint, "create_request")
def _create_request(original: Any, endpoint: Any, params: Any, operation_model: Any = None) -> Any:
    request = original(endpoint, params, operation_model)
    _made_from[request] = params, operation_model
    return request


@replaces(Endpoint, "_send")
def _send(original: Any, endpoint: Any, request: Any) -> Any:
    def describe() -> Exchange | None:
        return _Exchange(original, endpoint, request) if isinstance(request.body, bytes | str) else None

    turn = turn_for(request.method, request.url, describe)
    return original(endpoint, request) if turn is None else turn.take()
