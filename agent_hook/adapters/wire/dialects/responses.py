"""OpenAI's Responses."""

import copy
import time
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
from agent_hook.kit.values import Json, Path, lookup

_ARGUMENT_KEYS = {"function_call": "arguments", "custom_tool_call": "input"}
_ARGUMENT_EVENTS = {"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}
# The provider's own tools that the program carries out, and where each has its arguments.
_BUILT_IN_KEYS = {
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": "action",
}
_TEXT_EVENTS = ("output_text", "refusal", "reasoning_text", "reasoning_summary_text")
_LAST_EVENTS = ("completed", "incomplete", "failed")


class ResponsesAssembly(Assembly):
    def __init__(self, request: Object) -> None:
        super().__init__(request)
        self.reply = {"output": []}

    def add(self, event: Object) -> Progress:
        subject, _, stage = str(event.get("type")).removeprefix("response.").partition(".")
        output = self.reply["output"]
        at = event["output_index"] if isinstance(event.get("output_index"), int) else len(output)
        if isinstance(event.get("response"), dict):
            return self._add_response(event["response"], is_last=subject in _LAST_EVENTS)
        if subject == "output_item" and isinstance(event.get("item"), dict):
            return self._add_item(event["item"], at, is_new=stage == "added")
        item = output[at] if at < len(output) else {}
        piece = event["delta"] if isinstance(event.get("delta"), str) else ""
        if subject == _ARGUMENT_EVENTS.get(item.get("type", "")):
            key = _ARGUMENT_KEYS[item["type"]]
            item[key] = event.get(key) or (item.get(key) or "") + piece
            slot = Slot(("output", at), event, "delta" if stage == "delta" else key, is_piece=stage == "delta")
            return Progress(piece, [slot], asks_for_tool=True)
        if subject == "output_text" and piece:
            if not item.get("content"):
                item["content"] = [{"type": "output_text", "text": "", "annotations": []}]
            item["content"][-1]["text"] = item["content"][-1].get("text", "") + piece
        return Progress(piece if subject in _TEXT_EVENTS else "")

    def _add_response(self, response: Object, *, is_last: bool) -> Progress:
        output = response.get("output") if is_last else None
        self.reply = {**copy.deepcopy(response), "output": copy.deepcopy(output) or self.reply["output"]}
        slots = [Slot(each.place, each.holder, each.key, is_piece=False) for each in _requests_in(response)]
        return Progress(slots=slots, asks_for_tool=bool(slots), is_last=is_last)

    def _add_item(self, item: Object, at: int, *, is_new: bool) -> Progress:
        output = self.reply["output"]
        output += [{} for _ in range(at + 1 - len(output))]
        output[at] = copy.deepcopy(item)
        if (request := _request(item, ("output", at))) is None:
            return Progress()
        key = request.key
        if item["type"] in _BUILT_IN_KEYS:
            slots = [Slot(request.place, item, key, is_piece=False)]
            return Progress(announcement(request.name) if is_new else "", slots, asks_for_tool=True)
        slots = [Slot(("output", at), item, key, is_piece=is_new)] if item.get(key) or not is_new else []
        return Progress(announcement(item.get("name")) if is_new else "", slots, asks_for_tool=True)


class _BuiltInOutput(ToolResult):
    def replace(self, value: Json) -> None:
        """Each built-in tool has a shape of its own, so only text stays text."""
        self.holder[self.key] = as_text(value) if isinstance(self.holder.get(self.key), str) else value


def _request(item: Object, place: Path) -> ToolRequest | None:
    kind = str(item.get("type"))
    if key := _ARGUMENT_KEYS.get(kind):
        return ToolRequest(item.get("call_id"), str(item.get("name") or "?"), item, key, place, key == "input")
    if kind not in _BUILT_IN_KEYS or lookup(item, ("environment", "type")) == "container_reference":
        return None
    key = "actions" if item.get("actions") else _BUILT_IN_KEYS[kind]
    fixed = "the model asked for a list of actions, which cannot be edited" if key == "actions" else None
    return ToolRequest(item.get("call_id"), kind.removesuffix("_call"), item, key, place, fixed=fixed)


def _requests_in(reply: Json) -> Iterator[ToolRequest]:
    return filter(None, (_request(item, ("output", at)) for at, item in numbered(reply, "output")))


class Responses(Dialect):
    history_key = "input"
    assembly = ResponsesAssembly
    reply_key = "output"
    request_keys = ("model", "input", "previous_response_id")

    def accepts(self, request: Object) -> bool:
        """A stored prompt or agent may bring both the model and the input."""
        stored = (request.get(key) for key in ("prompt", "agent", "agent_reference"))
        return super().accepts(request) or any(isinstance(each, dict) for each in stored)

    def comes_later(self, reply: Json) -> bool:
        return lookup(reply, ("status",)) in ("queued", "in_progress")

    def requests(self, reply: Json) -> Iterator[ToolRequest]:
        return _requests_in(reply)

    def history(self, request: Object) -> Iterator[ToolRequest | ToolResult | None]:
        for item in objects(request, "input"):
            kind = str(item.get("type"))
            if asked := _request(item, ()):
                yield None
                yield asked
            elif kind.endswith("_output") and kind.removesuffix("_output") in _BUILT_IN_KEYS:
                yield _BuiltInOutput(item.get("call_id") or item.get("id"), item, "output")
            elif kind.removesuffix("_output") in _ARGUMENT_KEYS:
                yield ToolResult(item.get("call_id"), item, "output")
            elif item.get("role") == "assistant":
                yield None

    def complete(self, given: str | Object, model: str) -> Object:
        said = {"type": "message", "content": [{"type": "output_text", "text": given, "annotations": []}]}
        reply: Object = {"output": [said]} if isinstance(given, str) else given
        output = []
        for at, item in numbered(reply, "output"):
            routine = {"id": f"msg_{FORGED_ID}_{at}", "status": "completed", "role": "assistant"}
            if item.get("type") != "message":
                routine = {"call_id": f"call_{FORGED_ID}_{at}"} if item.get("type") in _ARGUMENT_KEYS else {}
            output.append(routine | item)
        usage = {
            **dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0),
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        head = {"id": f"resp_{FORGED_ID}", "object": "response", "created_at": int(time.time()), "model": model}
        settings = {"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        return {**head, **settings, "usage": usage, **reply, "output": output}

    def events(self, reply: Object, request: Object) -> Iterator[Json]:
        opening: Object = {**reply, "status": "in_progress", "output": [], "usage": None}
        events: list[tuple[str, Object]] = [("created", {"response": opening})]
        for at, item in enumerate(reply["output"]):
            events += [(kind, {"output_index": at, **fields}) for kind, fields in _events_of_item(item)]
        events.append(("completed", {"response": reply}))
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events_of_item(item: Object) -> Iterator[tuple[str, Object]]:
    kind, of_item = item.get("type", ""), {"item_id": item.get("id")}
    if key := _ARGUMENT_KEYS.get(kind):
        yield "output_item.added", {"item": {**item, key: ""}}
        yield f"{_ARGUMENT_EVENTS[kind]}.delta", {**of_item, "delta": item.get(key)}
        yield f"{_ARGUMENT_EVENTS[kind]}.done", {**of_item, "name": item.get("name"), key: item.get(key)}
    else:
        yield "output_item.added", {"item": {**item, "content": []} if kind == "message" else item}
    for at, part in numbered(item, "content") if kind == "message" else ():
        of_part = {**of_item, "content_index": at}
        yield "content_part.added", {**of_part, "part": {**part, "text": ""} if "text" in part else part}
        if "text" in part:
            yield "output_text.delta", {**of_part, "delta": part["text"], "logprobs": []}
            yield "output_text.done", {**of_part, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**of_part, "part": part}
    yield "output_item.done", {"item": item}
