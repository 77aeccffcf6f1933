"""Anthropic's messages."""

import contextlib
import copy
import json
from collections.abc import Iterator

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
from agent_hook.kit.values import Json, Path

_STOP_KEYS = ("stop_reason", "stop_sequence")


class MessagesAssembly(Assembly):
    def __init__(self, request: Object) -> None:
        super().__init__(request)
        self.reply = {"content": []}
        self._blocks: dict[Json, int] = {}
        self._slots: list[Slot] = []

    def add(self, event: Object) -> Progress:
        kind, content = event.get("type"), self.reply["content"]
        if kind == "message_start":
            self.reply |= copy.deepcopy(event.get("message") or {}) | {"content": content}
        elif kind == "message_delta":
            counted = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            self.reply |= (event.get("delta") or {}) | {"usage": (self.reply.get("usage") or {}) | counted}
        elif kind == "content_block_start":
            self._blocks[event.get("index")] = len(content)
            content.append(copy.deepcopy(event.get("content_block") or {}))
            if content[-1].get("type") == "fallback":  # It names the model that takes over.
                self.reply["model"] = (content[-1].get("to") or {}).get("model") or self.reply.get("model")
        elif kind == "content_block_stop" and event.get("incomplete"):
            return self._drop_block(event.get("index"))
        at = self._blocks.get(event.get("index"))
        return Progress(is_last=kind == "message_stop") if at is None else self._add_to_block(at, event)

    def _drop_block(self, index: Json) -> Progress:
        """The SDK leaves an incomplete block out of the message, and the next block takes its index."""
        if (dropped := self._blocks.pop(index, None)) is None:
            return Progress()
        del self.reply["content"][dropped]
        self._blocks = {key: at - (at > dropped) for key, at in self._blocks.items()}
        for slot in self._slots:
            match slot.place:
                case ("content", int(at)) if at >= dropped:
                    slot.place = () if at == dropped else ("content", at - 1)
        return Progress()

    def _add_to_block(self, at: int, event: Object) -> Progress:
        block, delta = self.reply["content"][at], event.get("delta") or {}
        progress = Progress(asks_for_tool=block.get("type") == "tool_use")
        if "content_block" in event and "input" in block:
            progress.text = announcement(block.get("name"))
            progress.slots.append(Slot(("content", at), event["content_block"], "input", is_piece=False))
        if "partial_json" in delta:
            progress.text = piece = delta["partial_json"] or ""
            progress.slots.append(Slot(("content", at), delta, "partial_json"))
            if piece:
                block["input"] = block["input"] + piece if isinstance(block.get("input"), str) else piece
        elif event.get("type") == "content_block_stop" and isinstance(block.get("input"), str):
            with contextlib.suppress(ValueError):
                block["input"] = json.loads(block["input"])
        elif "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            for key, piece in delta.items():
                if key != "type" and isinstance(piece, str):
                    block[key] = (block.get(key) or "") + piece
                    progress.text += piece if key in ("text", "thinking") else ""
        self._slots += progress.slots
        return progress


def _request(block: Object, place: Path) -> ToolRequest:
    return ToolRequest(block.get("id"), str(block.get("name") or "?"), block, "input", place)


class Messages(Dialect):
    assembly = MessagesAssembly
    reply_key = "content"

    def accepts(self, request: Object) -> bool:
        """Services for text messages have this path and member too."""
        return super().accepts(request) and bool(request.keys() & {"model", "max_tokens", "thread"})

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        for at, block in numbered(reply, "content"):
            if block.get("type") == "tool_use":
                yield _request(block, ("content", at))

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        for message in objects(request, "messages"):
            if message.get("role") == "assistant":
                yield None
            for block in objects(message, "content"):
                if block.get("type") == "tool_use":
                    yield _request(block, ())
                elif block.get("type") == "tool_result":
                    yield ToolResult(block.get("tool_use_id"), block, "content")

    def complete(self, given: str | Object, model: str) -> Object:
        reply: Object = {"content": [{"type": "text", "text": given}]} if isinstance(given, str) else given
        content = [
            {"id": f"toolu_{FORGED_ID}_{at}", "input": {}, **block} if block.get("type") == "tool_use" else block
            for at, block in numbered(reply, "content")
        ]
        head = {"id": f"msg_{FORGED_ID}", "type": "message", "role": "assistant", "model": model}
        stop = {"stop_reason": "tool_use" if any(self.requests(reply)) else "end_turn", "stop_sequence": None}
        return {**head, **stop, "usage": {"input_tokens": 0, "output_tokens": 0}, **reply, "content": content}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        yield {"type": "message_start", "message": {**reply, "content": [], **dict.fromkeys(_STOP_KEYS)}}
        for at, block in enumerate(reply["content"]):
            emptied: Object = {}
            delta = None
            if "input" in block:
                emptied, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": as_text(block["input"])}
            elif "text" in block:
                emptied, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            yield {"type": "content_block_start", "index": at, "content_block": block | emptied}
            if delta is not None:
                yield {"type": "content_block_delta", "index": at, "delta": delta}
            yield {"type": "content_block_stop", "index": at}
        yield {"type": "message_delta", "delta": {key: reply[key] for key in _STOP_KEYS}, "usage": reply["usage"]}
        yield {"type": "message_stop"}
