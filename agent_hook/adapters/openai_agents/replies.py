"""A model's reply as the user sees and writes it, and the SDK's objects for one that the user wrote."""

import copy
import json
import uuid
from collections.abc import Iterator
from typing import Any, TypedDict

from agents.items import ModelResponse
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.usage import Usage
from openai.types import responses

from agent_hook.adapters.openai_agents.function_tools import parse_arguments
from agent_hook.capture.edits import build
from agent_hook.protocol.values import Json

_USAGE_FIELDS = ("input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details", "total_tokens")


class Reply(TypedDict):
    output: list[responses.ResponseOutputItem]


def read_reply(value: Json) -> Reply:
    """Output items, one or in a list. Anything else is the reply's text, which is how structured output is sent."""
    # The console offers refused JSON again as text. A slip in an item must not become the model's words.
    if isinstance(value, str) and _items_in(parsed := parse_arguments(value)):
        value = parsed
    items = _items_in(value) or [value if isinstance(value, str) else json.dumps(value)]
    return Reply(output=[_read_item(item, index) for index, item in enumerate(items)])


def _items_in(value: Json) -> list[Json]:
    given = value.get("output", [value]) if isinstance(value, dict) else value
    return given if isinstance(given, list) and all(map(_is_item, given)) else []


def _is_item(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    return {"name", "arguments"} <= value.keys() or str(value.get("type")).endswith(("message", "reasoning", "_call"))


def _read_item(item: Json, index: int) -> Any:
    if isinstance(item, str):
        item = {"type": "message", "content": [{"type": "output_text", "text": item, "annotations": []}]}
    path = ("result", "output", index)
    if item.get("type", "function_call") == "function_call":
        item = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}", "arguments": "{}", **item}
        if not isinstance(item["arguments"], str):
            item["arguments"] = json.dumps(item["arguments"])
        return build(item, responses.ResponseFunctionToolCall, path)
    if item["type"] == "message":
        item = {"id": FAKE_RESPONSES_ID, "role": "assistant", "status": "completed", **item}
        return build(item, responses.ResponseOutputMessage, path)
    return build(item, responses.ResponseOutputItem, path)


def as_response(reply: Reply, real: ModelResponse | None) -> ModelResponse:
    """`real` is what the model answered, unless it was skipped or failed."""
    response = copy.copy(real) if real else ModelResponse(output=[], usage=Usage(), response_id=None)
    response.output = list(reply["output"])
    return response


def read_response(response: responses.Response) -> ModelResponse:
    """What the SDK makes of the response that ends a stream."""
    counts = {name: getattr(response.usage, name) for name in _USAGE_FIELDS} if response.usage else {}
    return ModelResponse(output=response.output, usage=Usage(requests=1, **counts), response_id=response.id)


def as_last_event(reply: Reply, real: responses.ResponseCompletedEvent) -> responses.ResponseCompletedEvent:
    return real.model_copy(update={"response": real.response.model_copy(update={"output": list(reply["output"])})})


def as_events(reply: Reply) -> Iterator[Any]:
    """The stream that a model would have sent."""
    for number, (cls, kind, fields) in enumerate(_event_fields(reply["output"])):
        yield cls.model_construct(type=f"response.{kind}", sequence_number=number, **fields)


def _event_fields(output: list[Any]) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    unknown: Any = None
    empty = responses.Response.model_construct(id=unknown, object="response", output=[], status="in_progress")
    yield responses.ResponseCreatedEvent, "created", {"response": empty}
    for index, item in enumerate(output):
        yield responses.ResponseOutputItemAddedEvent, "output_item.added", {"output_index": index, "item": item}
        for position, part in enumerate(item.content if item.type == "message" else ()):
            if part.type == "output_text":
                at = {"output_index": index, "content_index": position, "item_id": item.id, "logprobs": []}
                yield responses.ResponseTextDeltaEvent, "output_text.delta", {**at, "delta": part.text}
                yield responses.ResponseTextDoneEvent, "output_text.done", {**at, "text": part.text}
        yield responses.ResponseOutputItemDoneEvent, "output_item.done", {"output_index": index, "item": item}
    whole = empty.model_copy(update={"output": list(output), "status": "completed"})
    yield responses.ResponseCompletedEvent, "completed", {"response": whole}
