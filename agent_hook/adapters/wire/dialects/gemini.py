"""Gemini's `generateContent`, on the Gemini API and on Vertex AI. A request may spell its keys in snake case."""

import copy
import re
from collections.abc import Iterator
from typing import ClassVar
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
from agent_hook.kit.values import Json, Path, either_case

_MODEL = re.compile(r"([^/]+):\w+$")
_JSON_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\[['"](.*?)['"]\]""")
_PARTIAL_VALUE_KEYS = ("stringValue", "numberValue", "boolValue")
_SENT_BY_PATH = "Gemini streamed these arguments path by path, and they cannot be written back in that form"


class GeminiAssembly(Assembly):
    def __init__(self, request: Object) -> None:
        super().__init__(request)
        self.reply = {"candidates": []}
        self._candidates: dict[Json, int] = {}
        self._unfinished_calls: dict[int, Object] = {}
        self._wanted = either_case(either_case(request, "generationConfig"), "candidateCount") or 1

    def add(self, event: Object) -> Progress:
        progress, candidates = Progress(), self.reply["candidates"]
        self.reply |= {key: value for key, value in event.items() if key != "candidates"}
        for piece in objects(event, "candidates"):
            at = self._candidates.setdefault(piece.get("index") or 0, len(candidates))
            if at == len(candidates):
                candidates.append({"content": {"role": "model", "parts": []}})
            candidates[at] |= {key: value for key, value in piece.items() if key != "content"}
            for part in objects(piece.get("content"), "parts"):
                self._add_part(at, part, progress)
        finished = sum(bool(candidate.get("finishReason")) for candidate in candidates)
        is_blocked = bool(either_case(event.get("promptFeedback"), "blockReason"))
        progress.is_last = finished >= self._wanted or is_blocked
        return progress

    def _add_part(self, candidate: int, part: Object, progress: Progress) -> None:
        parts = self.reply["candidates"][candidate]["content"]["parts"]
        if isinstance(part.get("functionCall"), dict):
            self._add_to_call(candidate, part, progress)
            return
        text = part.get("text")
        if isinstance(text, str) and candidate == 0:
            progress.text += text
        if isinstance(text, str) and parts and _is_continued_by(parts[-1], part):
            parts[-1] |= {**part, "text": parts[-1]["text"] + text}
        elif part != {"text": ""}:
            parts.append(copy.deepcopy(part))

    def _add_to_call(self, candidate: int, part: Object, progress: Progress) -> None:
        parts, piece = self.reply["candidates"][candidate]["content"]["parts"], part["functionCall"]
        progress.asks_for_tool = True
        call = self._unfinished_calls.pop(candidate, None)
        if call is None:
            place = ("candidates", candidate, "content", "parts", len(parts), "functionCall")
            call = {key: copy.deepcopy(value) for key, value in piece.items() if key in ("id", "name", "args")}
            parts.append({**part, "functionCall": call})
            progress.text += announcement(piece.get("name")) + as_text(piece.get("args") or "")
            progress.slots.append(Slot(place, piece, "args", is_piece=False))
        for partial in objects(piece, "partialArgs"):
            earlier = call.setdefault("partialArgs", [])
            _put_partial(call.setdefault("args", {}), partial, earlier[-1] if earlier else {})
            earlier.append(partial)
        if piece.get("willContinue"):
            self._unfinished_calls[candidate] = call


def _is_continued_by(last: Object, part: Object) -> bool:
    """A signature closes the part that it signs."""
    return "text" in last and "thoughtSignature" not in last and bool(last.get("thought")) == bool(part.get("thought"))


def _put_partial(args: Object, partial: Object, previous: Object) -> None:
    path = str(partial.get("jsonPath"))
    steps = [int(index) if index else name or quoted for name, index, quoted in _JSON_PATH_STEP.findall(path)]
    value = next((partial[key] for key in _PARTIAL_VALUE_KEYS if key in partial), None)
    continues = previous.get("willContinue") and previous.get("jsonPath") == path
    holder: Json = args
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if isinstance(holder, list) and step == len(holder):
            holder.append(None)
        known = holder[step] if isinstance(holder, list) else holder.get(step)
        if following is None:
            holder[step] = known + (value or "") if continues and isinstance(known, str) else value
        elif known is None:
            holder[step] = [] if isinstance(following, int) else {}
        holder = holder[step]


class _FunctionResponse(ToolResult):
    """Gemini takes only an object, in which the key `error` reports a failure."""

    @property
    def is_error(self) -> bool:
        return isinstance(self.content, dict) and self.content.keys() == {"error"}

    def replace(self, value: Json) -> None:
        self.holder[self.key] = value if isinstance(value, dict) else {"result": value}


def _request(call: Object, place: Path, choice: int = 0) -> ToolRequest:
    """Ids are optional, and clients drop them or make up their own, so a call is known by its name."""
    name = str(call.get("name") or "?")
    fixed = _SENT_BY_PATH if "partialArgs" in call else None
    return ToolRequest(name, name, call, "args", place, choice=choice, fixed=fixed, is_object=True)


class Gemini(Dialect):
    history_key = "contents"
    assembly = GeminiAssembly
    reply_key = "candidates"
    request_keys = ("contents",)
    part_schema: ClassVar[Object] = {
        "required": ["content"],
        "properties": {"content": {"type": "object", "required": ["parts"]}},
    }

    def model(self, path: str, request: Object) -> str:
        named = _MODEL.search(unquote(path))
        return named[1] if named else "model"

    def streams(self, path: str, request: Object) -> bool:
        return path.endswith("streamGenerateContent")

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        for choice, candidate in numbered(reply, "candidates"):
            for at, part in numbered(candidate.get("content"), "parts"):
                if isinstance(call := part.get("functionCall"), dict):
                    yield _request(call, ("candidates", choice, "content", "parts", at, "functionCall"), choice)

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        for content in objects(request, "contents"):
            if content.get("role") == "model":
                yield None
            for part in objects(content, "parts"):
                if isinstance(call := either_case(part, "functionCall"), dict):
                    yield _request(call, ())
                elif isinstance(result := either_case(part, "functionResponse"), dict):
                    yield _FunctionResponse(result.get("name"), result, "response")

    def complete(self, given: str | Object, model: str) -> Object:
        reply: Object = {"candidates": [{"content": {"parts": [{"text": given}]}}]} if isinstance(given, str) else given
        candidates = [
            {"index": at, "finishReason": "STOP", **each, "content": {"role": "model", **(each.get("content") or {})}}
            for at, each in numbered(reply, "candidates")
        ]
        usage = dict.fromkeys(("promptTokenCount", "candidatesTokenCount", "totalTokenCount"), 0)
        routine = {"responseId": FORGED_ID, "modelVersion": model, "usageMetadata": usage}
        return {**routine, **reply, "candidates": candidates}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        yield reply
