"""OpenAI's chat completions."""

import copy
import json
import time
from collections.abc import Iterator
from typing import ClassVar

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
from agent_hook.adapters.wire.framings import sse
from agent_hook.kit.turns import ToolRequest, ToolResult
from agent_hook.kit.values import Json, Path, lookup

_ARGUMENT_KEYS = {"function": "arguments", "custom": "input"}
_TEXT_KEYS = ("reasoning_content", "reasoning", "content", "refusal")
_OF_ONE_EVENT = dict.fromkeys(("choices", "obfuscation"))
_SENT_WHOLE = ("role", "id", "type", "name", "index", "format")


class ChatAssembly(Assembly):
    def __init__(self, request: Object) -> None:
        super().__init__(request)
        self.reply = {"choices": []}
        self._choices: dict[Json, int] = {}
        self._calls: dict[tuple[int, Json], int] = {}
        self._head: Object = {}
        """What the last event had beside its choices."""

    def add(self, event: Object) -> Progress:
        if text := self._add_plain_text(event):
            return Progress(text)
        progress = Progress()
        self._head = event | _OF_ONE_EVENT
        self.reply |= {key: value for key, value in event.items() if value and key not in _OF_ONE_EVENT}
        self.reply["object"] = "chat.completion"
        for piece in objects(event, "choices"):
            self._add_to_choice(piece, progress)
        finished = sum(choice["finish_reason"] is not None for choice in self.reply["choices"])
        awaits_usage = _wants_usage(self.request) and not event.get("usage")
        progress.is_last = finished >= (self.request.get("n") or 1) and not awaits_usage
        return progress

    def _add_plain_text(self, event: Object) -> str | None:
        """A short way for nearly every event of a long reply, which only adds text to the first choice."""
        try:
            [piece] = event["choices"]
            [(key, text)] = piece["delta"].items()
            message = self.reply["choices"][0]["message"]
        except (LookupError, TypeError, ValueError, AttributeError):
            return None
        if piece.get("index") or piece.get("finish_reason") or piece.get("logprobs") or self._choices.get(0) != 0:
            return None
        is_text = key == "content" and type(text) is str and type(message["content"]) is str
        if not is_text or event | _OF_ONE_EVENT != self._head or event.get("usage"):
            return None
        message["content"] += text
        return str(text)

    def _add_to_choice(self, piece: Object, progress: Progress) -> None:
        choices, index = self.reply["choices"], piece.get("index") or 0
        at = self._choices.setdefault(index, len(choices))
        if at == len(choices):
            choices.append({"index": index, "message": {"role": "assistant", "content": None}, "finish_reason": None})
        choice, delta = choices[at], piece.get("delta") or {}
        choice["finish_reason"] = piece.get("finish_reason") or choice["finish_reason"]
        _merge(choice, {"logprobs": piece.get("logprobs")})
        said = {key: value for key, value in delta.items() if key != "tool_calls" and value}
        if isinstance(said.get("content"), list) or isinstance(choice["message"]["content"], list):
            choice["message"]["content"] = _as_blocks(choice["message"]["content"])
            said["content"] = _as_blocks(said.get("content"))
        _merge(choice["message"], said)
        if at == 0:
            progress.text += "".join(_text_in(delta[key]) for key in _TEXT_KEYS if key in delta)
        for call_piece in objects(delta, "tool_calls"):
            self._add_to_call(at, call_piece, progress)

    def _add_to_call(self, choice: int, piece: Object, progress: Progress) -> None:
        calls = self.reply["choices"][choice]["message"].setdefault("tool_calls", [])
        kind = "custom" if piece.get("custom") else "function"
        body, key = piece.get(kind) or {}, _ARGUMENT_KEYS[kind]
        at = self._calls.get((choice, piece.get("index")))
        if at is None or _begins_another(calls[at], piece, kind):
            at = self._calls[choice, piece.get("index")] = len(calls)
            calls.append({})
            progress.text += announcement(body.get("name"))
        _merge(calls[at], {name: value for name, value in piece.items() if name != "index"})
        progress.asks_for_tool = True
        if body:
            progress.text += body[key] if isinstance(body.get(key), str) else ""
            progress.slots.append(Slot(("choices", choice, "message", "tool_calls", at, kind), body, key))


def _begins_another(call: Object, piece: Object, kind: str) -> bool:
    """Some servers number every call 0, or not at all, and some give no ids. Others repeat the name in each piece."""
    body, key = piece.get(kind) or {}, _ARGUMENT_KEYS[kind]
    if not body.get("name") or not isinstance(known := call.get(kind), dict) or not known.get("name"):
        return False
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    return body["name"] != known["name"] or (bool(body.get(key)) and _is_whole(known.get(key)))


def _is_whole(arguments: Json) -> bool:
    try:
        return isinstance(json.loads(arguments) if isinstance(arguments, str) else arguments, dict)
    except ValueError:
        return False


def _as_blocks(content: Json) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _text_in(content: Json) -> str:
    if isinstance(content, list):
        return "".join(_text_in(each.get("text") or each.get("thinking")) for each in content if isinstance(each, dict))
    return content if isinstance(content, str) else ""


def _merge(whole: Object, piece: Object) -> None:
    for key, value in piece.items():
        known = whole.get(key)
        if isinstance(known, dict) and isinstance(value, dict):
            _merge(known, value)
        elif isinstance(known, list) and isinstance(value, list):
            _extend(known, value)
        elif isinstance(known, str) and isinstance(value, str) and key not in _SENT_WHOLE:
            whole[key] += value
        elif value is not None and not (known and key in _SENT_WHOLE):
            whole[key] = copy.deepcopy(value)


def _extend(entries: list[Json], pieces: list[Json]) -> None:
    for piece in pieces:
        if (entry := _continued_by(piece, entries)) is not None:
            _merge(entry, piece)
        else:
            entries.append(copy.deepcopy(piece))


def _continued_by(piece: Json, entries: list[Json]) -> Object | None:
    """The entry with the piece's index. Without an index, text and thinking go on in the last entry."""
    if not isinstance(piece, dict) or not ("index" in piece or piece.get("type") in ("text", "thinking")):
        return None
    for entry in entries if "index" in piece else entries[-1:]:
        if not isinstance(entry, dict) or entry.get("index") != piece.get("index"):
            continue
        if piece.get("type") in (None, entry.get("type")):
            return entry
    return None


def _wants_usage(request: Object) -> bool:
    return lookup(request, ("stream_options", "include_usage")) is True


def _requests_in(message: Json, place: Path, choice: int = 0) -> Iterator[ToolRequest]:
    for at, call in numbered(message, "tool_calls"):
        for kind, key in _ARGUMENT_KEYS.items():
            if isinstance(body := call.get(kind), dict):
                name = str(body.get("name") or "?")
                inside = (*place, "tool_calls", at, kind)
                yield ToolRequest(call.get("id"), name, body, key, inside, kind == "custom", choice)


class Chat(Dialect):
    assembly = ChatAssembly
    reply_key = "choices"
    closing = (sse.DONE,)
    part_schema: ClassVar[Object] = {"required": ["message"], "properties": {"message": {"type": "object"}}}

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        for at, choice in numbered(reply, "choices"):
            yield from _requests_in(choice.get("message"), ("choices", at, "message"), at)

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        for message in objects(request, "messages"):
            if message.get("role") == "assistant":
                yield None
                yield from _requests_in(message, ())
            elif message.get("role") == "tool":
                yield ToolResult(message.get("tool_call_id"), message, "content")

    def complete(self, given: str | Object, model: str) -> Object:
        reply: Object = {"choices": [{"message": {"content": given}}]} if isinstance(given, str) else given
        choices = []
        for at, choice in numbered(reply, "choices"):
            message = {"role": "assistant", "content": None, **(choice.get("message") or {})}
            if calls := numbered(message, "tool_calls"):
                message["tool_calls"] = [{"id": f"call_{FORGED_ID}_{n}", "type": "function", **c} for n, c in calls]
            choices.append(
                {"index": at, "finish_reason": "tool_calls" if calls else "stop", **choice, "message": message}
            )
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        routine = {"id": FORGED_ID, "object": "chat.completion", "created": int(time.time()), "model": model}
        return {**routine, "usage": usage, **reply, "choices": choices}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        for choice in reply["choices"]:
            said = dict(choice["message"])
            calls = [{"tool_calls": [{"index": at, **call}]} for at, call in enumerate(said.pop("tool_calls", 0) or ())]
            for delta in ({"role": said.pop("role")}, said, *calls):
                yield {**head, "choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
            last = {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}
            yield {**head, "choices": [last]}
        if _wants_usage(request):
            yield {**head, "choices": [], "usage": reply["usage"]}
        yield sse.DONE
