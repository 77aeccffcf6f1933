"""Ollama's own API: `/api/chat`, and `/api/generate`, which has no tools."""

import copy
import datetime
from collections.abc import Iterator

from agent_hook.adapters.wire.dialects import Assembly, Dialect, Object, Progress, Slot, announcement, numbered, objects
from agent_hook.kit.turns import ToolRequest, ToolResult, as_text
from agent_hook.kit.values import Json, Path

_TEXT_KEYS = ("thinking", "content", "response")
_LIST_KEYS = ("tool_calls", "images", "logprobs")


class OllamaAssembly(Assembly):
    def add(self, event: Object) -> Progress:
        progress = Progress(_append(self.reply, event), is_last=event.get("done") is True)
        if isinstance(piece := event.get("message"), dict):
            message = self.reply.setdefault("message", {})
            earlier = len(message.get("tool_calls") or ())
            progress.text += _append(message, piece)
            for at, call in numbered(piece, "tool_calls"):
                if isinstance(function := call.get("function"), dict):
                    place = ("message", "tool_calls", earlier + at, "function")
                    progress.asks_for_tool = True
                    progress.text += announcement(function.get("name")) + as_text(function.get("arguments"))
                    progress.slots.append(Slot(place, function, "arguments", is_piece=False))
        return progress


def _append(whole: Object, piece: Object) -> str:
    """Returns the text that the piece brought."""
    for key, value in piece.items():
        if key in _TEXT_KEYS and isinstance(value, str):
            whole[key] = whole.get(key, "") + value
        elif key in _LIST_KEYS and isinstance(value, list):
            whole.setdefault(key, []).extend(copy.deepcopy(value))
        elif key != "message" and value is not None:
            whole[key] = value
    return "".join(piece[key] for key in _TEXT_KEYS if isinstance(piece.get(key), str))


def _requests_in(message: Json, place: Path) -> Iterator[ToolRequest]:
    """Ollama's Python client drops the ids of calls, so a call is known by its name."""
    for at, call in numbered(message, "tool_calls"):
        if isinstance(function := call.get("function"), dict):
            name = str(function.get("name") or "?")
            yield ToolRequest(name, name, function, "arguments", (*place, "tool_calls", at, "function"), is_object=True)


class OllamaGenerate(Dialect):
    assembly = OllamaAssembly
    reply_key = "response"
    framing = "ndjson"

    def reply_schema(self) -> Object:
        return {"type": ["string", "object"], "required": ["response"], "properties": {"response": {"type": "string"}}}

    def accepts(self, request: Object) -> bool:
        """Many web applications have these paths too. Without a prompt, Ollama only loads the model."""
        return "model" in request and bool(request.get("prompt"))

    def streams(self, path: str, request: Object) -> bool:
        return request.get("stream") is not False

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        return _requests_in(reply.get("message") if isinstance(reply, dict) else None, ("message",))

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        unanswered: list[str] = []
        for message in objects(request, "messages"):
            if message.get("role") == "assistant":
                asked = list(_requests_in(message, ()))
                unanswered = [each.name for each in asked]
                yield None
                yield from asked
            elif message.get("role") == "tool":
                # A result need not name its tool. It then answers the first call that has no result yet.
                name = message.get("tool_name") or message.get("name") or next(iter(unanswered), None)
                if name in unanswered:
                    unanswered.remove(name)
                yield ToolResult(name, message, "content")

    def complete(self, given: str | Object, model: str) -> Object:
        now = datetime.datetime.now(datetime.UTC).isoformat()
        routine = {"model": model, "created_at": now, "done": True, "done_reason": "stop"}
        reply = {"response": given} if isinstance(given, str) else given
        return {**routine, "prompt_eval_count": 0, "eval_count": 0, **reply}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        """As from Ollama itself, the last event has the counts and no content."""
        said = {key: reply[key] for key in ("message", "thinking", "response") if key in reply}
        empty: Object = {"message": {"role": "assistant", "content": ""}} if "message" in said else {"response": ""}
        yield {"model": reply.get("model"), "created_at": reply.get("created_at"), **said, "done": False}
        yield {key: value for key, value in reply.items() if key not in said} | empty


class OllamaChat(OllamaGenerate):
    reply_key = "message"

    def reply_schema(self) -> Object:
        return {"type": ["string", "object"], "required": ["message"], "properties": {"message": {"type": "object"}}}

    def accepts(self, request: Object) -> bool:
        return "model" in request and bool(objects(request, "messages"))

    def complete(self, given: str | Object, model: str) -> Object:
        reply: Object = {"message": {"content": given}} if isinstance(given, str) else given
        return super().complete({**reply, "message": {"role": "assistant", "content": "", **reply["message"]}}, model)
