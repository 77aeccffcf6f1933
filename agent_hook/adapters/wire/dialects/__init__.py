"""The wire formats: where each keeps tool calls and their results, and how its streams add up to a reply.

Everything here reads plain JSON, and expects compatible servers to leave out or null any part of it.
"""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec

from agent_hook.kit.turns import Messages
from agent_hook.kit.values import Json, Path, lookup

Object = dict[str, Any]
FORGED_ID = "agdbg"


@dataclass
class Slot:
    """Where a stream's event carries the arguments of the tool request at `place`: a piece of them, or all."""

    place: Path
    holder: Object
    key: str
    is_piece: bool = True


class Progress(msgspec.Struct):
    """What one event of a stream brought."""

    text: str = ""
    slots: list[Slot] = msgspec.field(default_factory=list)
    asks_for_tool: bool = False
    is_last: bool = False
    failure: str | None = None


class Assembly(abc.ABC):
    """A streamed reply, growing into the one that the same request would have got without streaming."""

    def __init__(self, request: Object) -> None:
        self.request = request
        self.reply: Object = {}

    @abc.abstractmethod
    def add(self, event: Object) -> Progress: ...


class Dialect(Messages):
    assembly: ClassVar[type[Assembly]]
    reply_key: ClassVar[str]
    """The member that every reply has. Unless `reply_schema` says otherwise, it is a list."""
    part_schema: ClassVar[Object] = {"required": ["type"]}
    """What each object in that list must be like."""
    closing: ClassVar[tuple[Json, ...]] = ()
    """What a stream sends after its last event."""
    framing: ClassVar[str] = "sse"
    """How its streams are written: `sse`, `ndjson` or `eventstream`."""
    request_keys: ClassVar[tuple[str, ...]] = ("messages",)
    """A request has at least one of these."""

    def reply_schema(self) -> Object:
        """What `complete` takes."""
        parts = {"type": "array", "items": {"type": "object", **self.part_schema}}
        return {"type": ["string", "object"], "required": [self.reply_key], "properties": {self.reply_key: parts}}

    def accepts(self, request: Object) -> bool:
        """Whether the body is a request to a model, since another service may have the same path."""
        return any(key in request for key in self.request_keys)

    def model(self, path: str, request: Object) -> str:
        return str(request.get("model") or "model")

    def streams(self, path: str, request: Object) -> bool:
        return bool(request.get("stream"))

    def comes_later(self, reply: Json) -> bool:
        """Whether the reply only promises one, which the program fetches with requests of another kind."""
        return False

    @abc.abstractmethod
    def complete(self, given: str | Object, model: str) -> Object:
        """A whole reply from what the user typed: its text, or a reply that may lack the routine fields."""

    @abc.abstractmethod
    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        """A stream that adds up to `reply`."""


def objects(owner: Json, key: str) -> list[Object]:
    return [item for _, item in numbered(owner, key)]


def numbered(owner: Json, key: str) -> list[tuple[int, Object]]:
    items = owner.get(key) if isinstance(owner, dict) else None
    return [(at, item) for at, item in enumerate(items) if isinstance(item, dict)] if isinstance(items, list) else []


def failure_in(event: Object) -> str | None:
    """What a provider reports despite the status 200: in an event of a stream, or in a whole reply."""
    named = event.get("type")
    error = event if named == "error" and "error" not in event else event.get("error")
    if named == "response.failed":
        error = lookup(event, ("response", "error"))
        error = error if isinstance(error, dict) else "the response failed"
    elif event.get("status") == "failed":
        error = error or "the response failed"
    elif len(event) == 1 and (kind := next(iter(event))).endswith("Exception"):
        error = f"{kind}: {_told(event[kind])}"
    elif not error and isinstance(choices := event.get("choices"), list) and choices and isinstance(choices[0], dict):
        error = choices[0].get("error")  # A gateway may report it in the choice.
    return _told(error) if error else None


def _told(error: Json) -> str:
    return str(error.get("message") or error) if isinstance(error, dict) else str(error)


def announcement(tool: Json) -> str:
    """How a tool request begins in the text of a stream."""
    return f"\n→ {tool} "
