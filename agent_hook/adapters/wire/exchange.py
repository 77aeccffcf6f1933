"""One request of a client: its body as plain JSON, sending it, and turning a reply into what the program expects."""

import contextlib
import copy
import datetime
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agent_hook.adapters.wire import sse
from agent_hook.adapters.wire.dialects import Dialect, objects
from agent_hook.adapters.wire.flow import Wait, client_method
from agent_hook.engine.flow import Flow
from agent_hook.engine.specs import Answer
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_RAW_RESPONSE_HEADER = "X-Stainless-Raw-Response"
_HEADERS_OF_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")
_REQUEST_ID_HEADERS = ("request-id", "x-request-id")
_JSON_SCALARS = (str, int, float, bool, type(None))


def http_library(package: Any) -> str:
    """The name under which its base client imports it. Before openai 3, which litellm still pins, that was `httpx`."""
    names = vars(package._base_client)
    return "httpx" if "httpx" in names and "httpx2" not in names else "httpx2"


class Withheld:
    """Sent, but never recorded: capture shows only its type."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass
class Served(Answer):
    """What stands in for the provider: a reply, or a stream's events and then its `error`, if any."""

    request_id: str | None = None


@dataclass
class Exchange:
    package: Any
    dialect: Dialect
    original: Callable[..., Any]
    client: Any
    cast_to: Any
    options: Any
    keywords: dict[str, Any]
    unparsed: Any = None
    """The reply before a `parse` method added to it, or rejected it."""

    @property
    def streams(self) -> bool:
        return bool(self.keywords.get("stream"))

    def prepare(self) -> Flow[None]:
        """Has Anthropic's client read the iterators and files in the body now: they can be read only once."""
        if hasattr(self.client, "_copy_and_prepare"):
            self.options = yield client_method(self.client._copy_and_prepare, self.options)

    @shielded
    def copy_body(self) -> dict[str, Any]:
        body: dict[str, Any] = self._plain({**self.options.json_data, **(self.options.extra_json or {})})
        for tool in objects(body, "tools"):
            if tool.get("headers"):  # For a remote MCP server.
                tool["headers"] = Withheld(tool["headers"])
        return body

    def _plain(self, value: Any) -> Any:
        if type(value) in _JSON_SCALARS:
            return value
        if isinstance(value, Mapping):
            left_out = self.package.Omit, self.package.NotGiven
            return {key: self._plain(item) for key, item in value.items() if not isinstance(item, left_out)}
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        return value.value if isinstance(value, Withheld) else as_json(value)

    def send(self, edited_body: dict[str, Any] | None = None) -> Flow[Any]:
        """What the client itself answers with: a model, a stream or a raw response."""
        options = self._fresh_options()
        if edited_body is not None:
            options.json_data, options.extra_json = self._plain(edited_body), None
        return (yield client_method(self.original, self.client, self.cast_to, options, **self.keywords))

    def _fresh_options(self) -> Any:
        options = copy.copy(self.options)  # The client changes them, and `retry` needs them as they were.
        self.unparsed = None
        if callable(parse := getattr(options, "post_parser", None)):

            def note_and_parse(reply: Any) -> Any:
                self.unparsed = reply
                return parse(reply)

            options.post_parser = note_and_parse
        return options

    def read_body(self, answer: Any) -> Flow[None]:
        """`with_streaming_response` leaves even a reply that is not streamed on the wire."""
        response = http_response_of(answer)
        if response is not None and not response.is_closed:
            yield Wait(response.read, response.aread)

    @shielded
    def reply_in(self, answer: Any) -> Json:
        response = http_response_of(answer)
        if response is None:
            return copy.deepcopy(answer) if isinstance(answer, dict) else as_json(self.unparsed or answer)
        if not response.is_closed:
            return None
        try:
            return json.loads(response.content)
        except ValueError:
            return response.content.decode(errors="replace")

    def forge(self, reply: Json, replaced: Any) -> Flow[Any]:
        """What the client would have answered with, had the provider sent `reply`."""
        return self.serve(Served(reply, request_id=request_id_of(replaced)), http_response_of(replaced))

    def serve(self, served: Served, real: Any = None) -> Flow[Any]:
        """The client's own parsing, with no request. `real` is the response that this one replaces."""
        options = self._fresh_options()
        answer = yield client_method(
            self.client._process_response,
            cast_to=self.client._maybe_override_cast_to(self.cast_to, options),
            options=options,
            response=self._response_with(served, real),
            stream=self.streams,
            stream_cls=self.keywords.get("stream_cls"),
        )
        if self.streams and hasattr(answer, "_decoder"):  # Bedrock's client would expect frames of its own kind.
            answer._decoder = self.package._streaming.SSEDecoder()
        return answer

    def _response_with(self, served: Served, real: Any) -> Any:
        httpx, reply = getattr(self.package._base_client, http_library(self.package)), served.result
        if self.streams:
            events = self.dialect.events(reply, self.options.json_data) if served.chunks is None else served.chunks
            content, media_type = sse.body(events), sse.MEDIA_TYPE
        elif isinstance(reply, str):  # A proxy's page, say.
            content, media_type = reply.encode(), "text/plain"
        else:
            content, media_type = json.dumps(reply).encode(), "application/json"
        if real is None:
            raw = (self.options.headers or {}).get(_RAW_RESPONSE_HEADER)
            url = str(self.client.base_url).rstrip("/") + self.options.url
            request = httpx.Request("POST", url, headers={_RAW_RESPONSE_HEADER: raw} if raw else None)
            headers = {name: served.request_id for name in _REQUEST_ID_HEADERS if served.request_id}
            headers["content-type"] = media_type
        else:
            request = real.request
            headers = {name: value for name, value in real.headers.items() if name not in _HEADERS_OF_THE_BODY}
        response = httpx.Response(200, headers=headers, content=content, request=request)
        response.elapsed = datetime.timedelta()
        with contextlib.suppress(AttributeError, RuntimeError):
            response.elapsed = real.elapsed
        return response


@shielded
def request_id_of(answer: Any) -> str | None:
    response = http_response_of(answer) or getattr(answer, "response", None)
    headers = getattr(response, "headers", {})
    in_headers = next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), None)
    return getattr(answer, "_request_id", in_headers)


def http_response_of(answer: Any) -> Any:
    """None unless the program asked for a raw response."""
    return getattr(answer, "http_response", None)


def as_json(value: Any) -> Any:
    """A pydantic model as it is on the wire. Anything else is left as it is."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return value
