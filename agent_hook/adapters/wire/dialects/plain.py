"""Model calls that ask for no tool: embeddings, and the compaction of a conversation."""

from collections.abc import Iterator
from urllib.parse import unquote

from agent_hook.adapters.wire.dialects import Dialect, Object
from agent_hook.adapters.wire.dialects.responses import Responses
from agent_hook.kit import Refused
from agent_hook.kit.turns import ToolRequest
from agent_hook.kit.values import Json


class Embeddings(Dialect):
    request_keys = ("input", "prompt", "content", "requests", "texts")

    def accepts(self, request: Object) -> bool:
        """Gemini and Bedrock have the model's name in the path, and so does Azure."""
        signs = {"model", "content", "requests", "encoding_format", "input_type"}
        return "inputText" in request or (super().accepts(request) and bool(request.keys() & signs))

    def model(self, path: str, request: Object) -> str:
        before, _, last = unquote(path).rpartition("/")
        in_path = before.rpartition("/")[2] if last == "invoke" else last.rpartition(":")[0]
        return in_path or super().model(path, request)

    def streams(self, path: str, request: Object) -> bool:
        return False

    def reply_schema(self) -> Object:
        return {"type": ["string", "object"]}

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        return iter(())

    def history(self, request: Object) -> Iterator[None]:
        return iter(())

    def complete(self, given: str | Object, model: str) -> Object:
        if isinstance(given, str):
            raise Refused("this call gives embeddings, not text: give the whole reply as JSON")
        return given

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        yield reply


class Compaction(Responses):
    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        """The tool calls in its output are those of earlier turns."""
        return iter(())
