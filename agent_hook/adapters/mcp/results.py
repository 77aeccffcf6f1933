"""A tool's result as it is on the wire, and one made of what the user typed."""

import functools
import json
from typing import Any

import pydantic
from mcp import types

from agent_hook import kit
from agent_hook.kit.values import Failure, Json, capture, describe_error, revive_error

_NEEDS_INPUT = "input_required"


def on_the_wire(message: Any) -> Any:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)


def _shown(result: Any) -> Any:
    """The tool's own answer comes first, and the protocol's notes after it."""
    wire = on_the_wire(result)
    return {key: wire[key] for key in ("content", "structuredContent") if key in wire} | wire


def _load(shown: Any) -> Any:
    needs_input = isinstance(shown, dict) and shown.get("resultType") == _NEEDS_INPUT
    try:
        return (types.InputRequiredResult if needs_input else types.CallToolResult).model_validate(shown)
    except pydantic.ValidationError as error:
        raise kit.complaint(error, ("result",)) from None


def _made_of(output_schema: Any, value: Any) -> Any:
    """Servers give a value both as text and as structured content, and clients read either."""
    if isinstance(value, dict) and isinstance(value.get("content"), list):
        return _load(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    is_wrapped = list((output_schema or {}).get("properties", ())) == ["result"]
    structured: Any
    if isinstance(value, dict) and not (is_wrapped and list(value) != ["result"]):
        structured = value
    else:
        structured = {"result": value} if is_wrapped else None
    return _load({"content": [{"type": "text", "text": text}], "structuredContent": structured})


def codec(output_schema: Any) -> kit.Codec:
    made_of = functools.partial(_made_of, output_schema)
    return kit.Codec(
        dump=_shown, load=_load, from_text=made_of, from_json=made_of, restore=lambda shown, kept: _load(shown)
    )


class ErrorResult(Exception):
    """A result with `isError`. It is an exception only to the hook: the program gets the result itself."""

    def __init__(self, message: str, result: Any) -> None:
        super().__init__(message)
        self.result = result


def error_in(result: Any) -> ErrorResult | None:
    """Version 1 spells the flag as the wire does."""
    if getattr(result, "is_error", None) is not True and getattr(result, "isError", None) is not True:
        return None
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    return ErrorResult("\n".join(texts) or "the result has isError", result)


def _keep_error(error: Exception) -> Json:
    return {"result": capture(on_the_wire(error.result))} if isinstance(error, ErrorResult) else describe_error(error)


def _restore_error(failure: Failure, kept: Json) -> Exception:
    if isinstance(kept, dict) and kept.keys() == {"result"}:
        return ErrorResult(failure.message, _load(kept["result"]))
    return revive_error(failure, kept)


ERRORS = kit.Errors(_keep_error, _restore_error)
