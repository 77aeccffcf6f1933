"""Watches botocore, at the endpoint, which can sign an edited request again."""

import weakref
from typing import Any

from botocore.awsrequest import AWSResponse
from botocore.endpoint import Endpoint

from agent_hook.adapters.wire.exchange import Exchange, Head, Pump
from agent_hook.adapters.wire.transports import SEE_MODEL_CALLS, adapter_for, round_trip_for
from agent_hook.adapters.wire.transports.bodies import Body

adapter = adapter_for("botocore")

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


@adapter.patch(Endpoint, "create_request", without="sign an edited request again", still_holds=True)
def _remembering(original: Any) -> Any:
    def create_request(endpoint: Any, params: Any, operation_model: Any = None) -> Any:
        request = original(endpoint, params, operation_model)
        _made_from[request] = params, operation_model
        return request

    return create_request


@adapter.patch(Endpoint, "_send", without=SEE_MODEL_CALLS)
def _watched(original: Any) -> Any:
    def send(endpoint: Any, request: Any) -> Any:
        trip = round_trip_for(request.method, request.url, lambda: _Exchange(original, endpoint, request))
        return original(endpoint, request) if trip is None else trip.take()

    return send
