"""Amazon Bedrock's Converse. An event of its stream is `{type: payload}`, as boto3 gives it."""

import contextlib
import copy
import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from agent_hook.adapters.wire.dialects import (
    FORGED_ID,
    Assembly,
    Dialect,
    Object,
    Progress,
    Slot,
    announcement,
    numbered,
    objects,
)
from agent_hook.kit.turns import ToolRequest, ToolResult, as_text
from agent_hook.kit.values import Json, Path, lookup

_MODEL = re.compile(r"/model/(.+)/converse")
_MESSAGE = ("output", "message")
_STOP_KEYS = ("stopReason", "additionalModelResponseFields")


class ConverseAssembly(Assembly):
    def __init__(self, request: Object) -> None:
        super().__init__(request)
        self._content: list[Object] = []
        self._blocks: dict[Json, int] = {}
        self.reply = {"output": {"message": {"role": "assistant", "content": self._content}}}

    def add(self, event: Object) -> Progress:
        kind, payload = next(iter(event.items()), ("", None))
        if not isinstance(payload, dict):
            return Progress()
        if kind in ("messageStop", "metadata"):
            # Bedrock pads each event with the key `p`.
            self.reply |= {key: value for key, value in payload.items() if key != "p"}
            return Progress(is_last="stopReason" in self.reply and "usage" in self.reply)
        index = payload.get("contentBlockIndex")
        if kind == "contentBlockStop":
            return self._stop_block(self._blocks.pop(index, None))
        if kind == "contentBlockStart" or (kind == "contentBlockDelta" and index not in self._blocks):
            self._blocks[index] = len(self._content)
            self._content.append(copy.deepcopy(payload.get("start") or {}))
        if index not in self._blocks:
            return Progress()
        return self._add_to_block(self._blocks[index], payload.get("delta") or {})

    def _add_to_block(self, at: int, delta: Object) -> Progress:
        block = self._content[at]
        if isinstance(use := block.get("toolUse"), dict):
            progress = Progress("" if delta else announcement(use.get("name")), asks_for_tool=_is_for_the_program(use))
            if isinstance(piece := delta.get("toolUse"), dict):
                progress.text = piece.get("input") or ""
                progress.slots.append(Slot((*_MESSAGE, "content", at, "toolUse"), piece, "input"))
                use["input"] = use.get("input", "") + progress.text
            return progress
        if isinstance(reasoning := delta.get("reasoningContent"), dict):
            whole = block.setdefault("reasoningContent", {})
            for key, piece in reasoning.items():
                holder = whole if key == "redactedContent" else whole.setdefault("reasoningText", {})
                holder[key] = holder.get(key, "") + piece
            return Progress(reasoning.get("text") or "")
        if "citation" in delta:
            block.setdefault("citations", []).append(delta["citation"])
        elif "toolResult" in delta:
            block.setdefault("toolResult", {}).setdefault("content", []).extend(delta["toolResult"])
        elif "image" in delta:
            block.setdefault("image", {}).update(delta["image"])
        elif isinstance(text := delta.get("text"), str):
            block["text"] = block.get("text", "") + text
            return Progress(text)
        return Progress()

    def _stop_block(self, at: int | None) -> Progress:
        block = {} if at is None else self._content[at]
        if "citations" in block:
            block["citationsContent"] = {
                "content": [{"text": block.pop("text", "")}],
                "citations": block.pop("citations"),
            }
        if isinstance(use := block.get("toolUse"), dict):
            with contextlib.suppress(ValueError):
                use["input"] = json.loads(use.get("input") or "{}")
        return Progress()


class _ToolResultBlock(ToolResult):
    @property
    def content(self) -> Json:
        match self.holder.get(self.key):
            case [{"text": only}] | [{"json": only}]:
                return only
        return self.holder.get(self.key)

    @property
    def is_error(self) -> bool:
        return self.holder.get("status") == "error"

    def replace(self, value: Json) -> None:
        self.holder[self.key] = [{"text": as_text(value)}]
        if self.is_error:
            self.holder["status"] = "success"


def _is_for_the_program(use: Object) -> bool:
    return use.get("type") != "server_tool_use"


def _requests_in(message: Json, place: Path) -> Iterator[ToolRequest]:
    for at, block in numbered(message, "content"):
        if isinstance(use := block.get("toolUse"), dict) and _is_for_the_program(use):
            name = str(use.get("name") or "?")
            yield ToolRequest(use.get("toolUseId"), name, use, "input", (*place, "content", at, "toolUse"))


class Converse(Dialect):
    assembly = ConverseAssembly
    reply_key = "output"
    framing = "eventstream"
    request_keys = ("messages", "promptVariables")

    def reply_schema(self) -> Object:
        blocks = {"type": "array", "items": {"type": "object", "minProperties": 1, "maxProperties": 1}}
        message = {"type": "object", "required": ["content"], "properties": {"content": blocks}}
        output = {"type": "object", "required": ["message"], "properties": {"message": message}}
        return {"type": ["string", "object"], "required": ["output"], "properties": {"output": output}}

    def model(self, path: str, request: Object) -> str:
        named = _MODEL.search(path)
        return unquote(named[1]) if named else "model"

    def streams(self, path: str, request: Object) -> bool:
        return path.endswith("-stream")

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        return _requests_in(lookup(reply, _MESSAGE), _MESSAGE)

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        for message in objects(request, "messages"):
            if message.get("role") == "assistant":
                yield None
                yield from _requests_in(message, ())
                continue
            for block in objects(message, "content"):
                if isinstance(result := block.get("toolResult"), dict):
                    yield _ToolResultBlock(result.get("toolUseId"), result, "content")

    def complete(self, given: str | Object, model: str) -> Object:
        reply: Object = {"output": {"message": {"content": [{"text": given}]}}} if isinstance(given, str) else given
        content = [
            {"toolUse": {"toolUseId": f"tooluse_{FORGED_ID}_{at}", "input": {}, **block["toolUse"]}}
            if isinstance(block.get("toolUse"), dict)
            else block
            for at, block in numbered(lookup(reply, _MESSAGE), "content")
        ]
        routine = {
            "stopReason": "tool_use" if any(self.requests(reply)) else "end_turn",
            "usage": dict.fromkeys(("inputTokens", "outputTokens", "totalTokens"), 0),
            "metrics": {"latencyMs": 0},
        }
        return {**routine, **reply, "output": {"message": {"role": "assistant", "content": content}}}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        yield {"messageStart": {"role": "assistant"}}
        for at, block in numbered(lookup(reply, _MESSAGE), "content"):
            of_block = {"contentBlockIndex": at}
            start, deltas = _in_pieces(block)
            if start:
                yield {"contentBlockStart": {**of_block, "start": start}}
            for delta in deltas:
                yield {"contentBlockDelta": {**of_block, "delta": delta}}
            yield {"contentBlockStop": of_block}
        yield {"messageStop": {key: reply[key] for key in _STOP_KEYS if key in reply}}
        yield {"metadata": {key: value for key, value in reply.items() if key not in ("output", *_STOP_KEYS)}}


def _in_pieces(block: Object) -> tuple[Object | None, list[Object]]:
    """How a block starts, and its deltas."""
    match block:
        case {"toolUse": {"input": arguments, **named}}:
            return {"toolUse": named}, [{"toolUse": {"input": as_text(arguments)}}]
        case {"toolResult": {"content": content, **named}}:
            return {"toolResult": named}, [{"toolResult": content}]
        case {"image": {"source": source, **named}}:
            return {"image": named}, [{"image": {"source": source}}]
        case {"reasoningContent": {"reasoningText": dict(reasoning)}}:
            return None, [{"reasoningContent": {key: piece}} for key, piece in reasoning.items()]
        case {"citationsContent": cited}:
            return None, [*objects(cited, "content"), *({"citation": each} for each in objects(cited, "citations"))]
    return None, [block]
