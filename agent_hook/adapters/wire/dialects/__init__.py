"""The wire formats: where each keeps tool calls and their results, and how its streams add up to a reply.

Everything here reads plain JSON, and expects compatible servers to leave out or null any part of it.
"""

import abc
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from agent_hook.protocol.offered_tools import offered_in, read_tool, unwrapped
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path

Object = dict[str, Any]
FORGED_ID = "agdbg"


class ReportedError(Exception):
    """A failure that was told in a message, and never raised."""


@dataclass
class ToolRequest:
    """The model asks for a tool. The arguments are `holder[key]`, and `holder` lies at `place` in the reply."""

    id: Json
    name: str
    holder: Object
    key: str
    place: Path = ()
    is_free_text: bool = False
    choice: int = 0
    """Which of the reply's alternatives asks for it. The program goes on with only one of them."""
    fixed: str | None = None
    """Why an edit of the arguments cannot be written into the reply, if it cannot."""
    is_object: bool = False
    """Whether the format has the arguments as an object, also where the model left them out."""

    def written(self, arguments: Object) -> Json:
        """Edited arguments, in the form that the reply has them in."""
        return arguments if self.is_object or isinstance(self.holder.get(self.key), dict) else as_text(arguments)


@dataclass
class ToolResult:
    """The program tells the model what a tool gave: `holder[key]`."""

    id: Json
    holder: Object
    key: str

    @property
    def content(self) -> Json:
        """What the tool gave, without the wrapping that the format asks for."""
        match self.holder.get(self.key):
            case [{"type": "text" | "input_text", "text": str(text)}]:
                return text
        return self.holder.get(self.key)

    @property
    def is_error(self) -> bool:
        return bool(self.holder.get("is_error"))

    def replace(self, value: Json) -> None:
        """Makes the request tell the model that the tool succeeded with `value`."""
        self.holder[self.key] = value if _are_blocks(value) and _are_blocks(self.content) else as_text(value)
        self.holder.pop("is_error", None)


def _are_blocks(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) and "type" in each for each in value)


@dataclass
class Slot:
    """Where a stream's event carries the arguments of the tool request at `place`: a piece of them, or all."""

    place: Path
    holder: Object
    key: str
    is_piece: bool = True


@dataclass
class Progress:
    """What one event of a stream brought."""

    text: str = ""
    slots: list[Slot] = field(default_factory=list)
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


class Dialect(abc.ABC):
    assembly: ClassVar[type[Assembly]]
    reply_key: ClassVar[str]
    """The member that every reply has. Unless `reply_schema` says otherwise, it is a list."""
    part_schema: ClassVar[Object] = {"required": ["type"]}
    """What each object in that list must be like."""
    closing: ClassVar[tuple[Json, ...]] = ()
    """What a stream sends after its last event."""
    framing: ClassVar[str] = "sse"
    """How its streams are written: `sse`, `ndjson` or `eventstream`."""
    request_keys: ClassVar[tuple[str, ...]] = ("messages", "input", "prompt", "previous_response_id", "conversation")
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

    @abc.abstractmethod
    def requests(self, reply: Json) -> Iterator[ToolRequest]: ...

    @abc.abstractmethod
    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        """The tool traffic in a request's messages, in order. None stands for each turn of the model."""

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


def offered_tools(request: Object) -> Iterator[tuple[str, str, Json]]:
    """The name, description and schema of each tool that the model may ask for."""
    for tool in offered_in(request):
        if isinstance(tool, dict) and isinstance(unwrapped(tool).get("name"), str):
            yield read_tool(tool)


def failure_in(event: Object) -> str | None:
    """What a provider reports despite the status 200: in an event of a stream, or in a whole reply."""
    error = event if event.get("type") == "error" and "error" not in event else event.get("error")
    if event.get("type") == "response.failed":
        error = lookup(event, ("response", "error"))
        error = error if isinstance(error, dict) else "the response failed"
    elif event.get("status") == "failed":
        error = error or "the response failed"
    elif len(event) == 1 and (kind := next(iter(event))).endswith("Exception"):
        error = f"{kind}: {_told(event[kind])}"
    elif not error and (choices := objects(event, "choices")):  # A gateway may report it in the choice.
        error = choices[0].get("error")
    return _told(error) if error else None


def _told(error: Json) -> str:
    return str(error.get("message") or error) if isinstance(error, dict) else str(error)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def announcement(tool: Json) -> str:
    """How a tool request begins in the text of a stream."""
    return f"\n→ {tool} "
