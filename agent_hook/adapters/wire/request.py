"""A request to a model as JSON, and the form in which its reply is expected."""

import json
from dataclasses import dataclass
from typing import Any

from agent_hook.adapters.wire.dialects import Dialect, numbered
from agent_hook.adapters.wire.exchange import Exchange, Head
from agent_hook.adapters.wire.framings import Framing, eventstream, json_array, ndjson, sse
from agent_hook.adapters.wire.request_bodies import parsed_body

JSON = "application/json"
_FRAMINGS: dict[str, Framing] = {"sse": sse, "ndjson": ndjson, "eventstream": eventstream}
_BY_MEDIA_TYPE = {framing.MEDIA_TYPE: framing for framing in _FRAMINGS.values()}


class Withheld:
    """Sent, but never recorded: capture shows only its type."""

    def __init__(self, value: Any) -> None:
        self.value = value


@dataclass
class Request:
    dialect: Dialect
    url: str
    """Without its query and user, which may hold credentials."""
    path: str
    body: dict[str, Any]
    framing: Framing | None
    """None unless it asks for a stream."""
    is_sealed: bool
    """It cannot be edited, because it is signed and nothing here can sign it again."""

    @property
    def media_type(self) -> str:
        return self.framing.MEDIA_TYPE if self.framing else JSON

    def framing_of(self, head: Head) -> Framing | None:
        """None for a response that is to be read whole. A server may answer so although a stream was asked for."""
        if self.framing is None or not head.is_ok:
            return None
        if head.media_type == JSON and self.framing in (sse, eventstream):
            return None
        return _BY_MEDIA_TYPE.get(head.media_type, self.framing)


def read_request(exchange: Exchange, dialect: Dialect) -> Request | None:
    """None if the body is not one of that format."""
    body, path = parsed_body(exchange.content), exchange.address.path
    if not isinstance(body, dict) or not dialect.accepts(body):
        return None
    for at, tool in numbered(body, "tools"):
        if tool.get("headers"):  # For a remote MCP server.
            body["tools"][at] = tool | {"headers": Withheld(tool["headers"])}
    framing = _FRAMINGS[dialect.framing] if dialect.streams(path, body) else None
    if path.endswith("streamGenerateContent") and "alt=sse" not in exchange.address.query:
        framing = json_array
    return Request(dialect, exchange.url, path, body, framing, exchange.is_signed and not exchange.can_sign)


def written(body: dict[str, Any]) -> bytes:
    return json.dumps(body, default=lambda withheld: withheld.value).encode()
