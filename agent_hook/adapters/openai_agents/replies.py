"""A model's reply as the user sees and writes it, and the SDK's objects for one that the user wrote."""

import copy
import json
import uuid
from collections.abc import Iterator
from typing import Any, TypedDict

import pydantic_core
from agents.items import ModelResponse, TResponseStreamEvent
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.usage import Usage
from openai.types import responses

from agent_hook import kit
from agent_hook.kit.values import Json, build

_USAGE_FIELDS = ("input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details", "total_tokens")


class Reply(TypedDict):
    output: list[responses.ResponseOutputItem]


def read_reply(value: Json) -> Reply:
    """Output items, one or in a list. Anything else is the reply's text, which is how structured output is sent."""
    # The console offers refused JSON again as text. A slip in an item must not become the model's words.
    if isinstance(value, str) and _items_in(parsed := kit.parse_arguments(value)):
        value = parsed
    items = _items_in(value) or [value if isinstance(value, str) else json.dumps(value)]
    return Reply(output=[_read_item(item, index) for index, item in enumerate(items)])


def read_scripted(given: object) -> Reply:
    """A test may also give the SDK's own items, or an instance of the agent's `output_type`."""
    try:
        return read_reply(pydantic_core.to_jsonable_python(given))
    except pydantic_core.PydanticSerializationError as error:
        raise kit.Refused(str(error)) from None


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


def text_of(event: TResponseStreamEvent) -> str | None:
    return getattr(event, "delta", None) if getattr(event, "type", None) == "response.output_text.delta" else None


def completed_response(event: TResponseStreamEvent) -> responses.Response | None:
    return event.response if isinstance(event, responses.ResponseCompletedEvent) else None


def last_response(events: list[TResponseStreamEvent]) -> responses.Response | None:
    return next(filter(None, map(completed_response, reversed(events))), None)


def join(events: list[TResponseStreamEvent]) -> Reply | None:
    last = last_response(events)
    return None if last is None else Reply(output=last.output)


def with_output(reply: Reply, held: list[Any]) -> list[TResponseStreamEvent]:
    """The events that were held back, from the one that completes the stream, with the edited reply in that one."""
    response = held[0].response.model_copy(update={"output": list(reply["output"])})
    return [held[0].model_copy(update={"response": response}), *held[1:]]


def as_events(reply: Reply) -> list[TResponseStreamEvent]:
    """The stream that a model would have sent."""
    return [
        cls.model_construct(type=f"response.{kind}", sequence_number=number, **fields)
        for number, (cls, kind, fields) in enumerate(_event_fields(reply["output"]))
    ]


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
