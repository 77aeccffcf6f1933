"""What a model's messages say of tools, whatever their format."""

import abc
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from agent_hook.protocol.offered_tools import offered_in, read_tool, unwrapped
from agent_hook.protocol.values import Json, Path

Object = dict[str, Any]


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


class Messages(abc.ABC):
    """Where one format keeps tool calls and their results."""

    history_key: ClassVar[str] = "messages"
    """The member of a request that lists the conversation so far."""

    @abc.abstractmethod
    def requests(self, reply: Json) -> Iterator[ToolRequest]: ...

    @abc.abstractmethod
    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        """The tool traffic in a request's messages, in order. None stands for each turn of the model."""


def offered_tools(request: Object) -> Iterator[tuple[str, str, Json]]:
    """The name, description and schema of each tool that the model may ask for."""
    for tool in offered_in(request):
        if isinstance(tool, dict) and isinstance(unwrapped(tool).get("name"), str):
            yield read_tool(tool)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
