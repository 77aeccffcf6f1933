"""Pydantic AI's replies and errors in a recording: what their captured form leaves out, and the way back."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse, ToolCallPart

from agent_hook import kit
from agent_hook.kit.values import (
    Failure,
    Json,
    capture,
    class_name,
    describe_error,
    describe_types,
    is_whole,
    keep,
    loaded_class,
    restore,
    revive,
    revive_error,
)

_TIMINGS = ("request_timestamp", "duration")
# An error carries what its request still cost, and the attempts before it. The run counts both.
_CARRIED = ("attempts", "_pydantic_ai_failed_attempts", "_pydantic_ai_partial_response")


def read_arguments(call: ToolCallPart) -> dict[str, Any] | str:
    """Returns the raw text when it is not a JSON object."""
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return str(call.args)


def show_reply(reply: ModelResponse) -> ModelResponse:
    """Most providers give a tool's arguments as JSON text, which no path reaches into."""
    given: Sequence[Any] = reply.parts
    parts = [replace(part, args=read_arguments(part)) if type(part) is ToolCallPart else part for part in given]
    return replace(reply, parts=parts)


def describe_reply(reply: ModelResponse, captured: Json) -> kit.Kept:
    """`captured` is the recorded form of `show_reply(reply)`."""
    counted = {field.name for field in dataclasses.fields(reply.usage)}
    unseen = {
        "timings": {name: getattr(reply, name) for name in _TIMINGS},
        "usage": {name: count for name, count in vars(reply.usage).items() if name not in counted},
        # The raw text would give away what the captured arguments redact.
        "arguments": [part.args for part in reply.parts if type(part) is ToolCallPart] if is_whole(captured) else None,
    }
    untimed = replace(show_reply(reply), request_timestamp=None, duration=None)
    return {"types": describe_types(untimed, captured), "unseen": keep(unseen)}


def revive_reply(captured: Json, described: kit.Kept) -> ModelResponse:
    reply: ModelResponse = revive(captured, described["types"], ("result",))
    unseen = restore(described["unseen"], "result")
    vars(reply.usage).update(unseen["usage"])
    raw = iter(unseen["arguments"])
    parts = [replace(part, args=next(raw)) if type(part) is ToolCallPart else part for part in reply.parts]
    return replace(reply, parts=parts, **{name: unseen["timings"][name] for name in _TIMINGS})


def keep_reply(reply: ModelResponse) -> kit.Kept:
    """Keeps a reply that is not its call's result, such as the start of one that broke off."""
    captured = capture(show_reply(reply))
    return {"value": captured, **describe_reply(reply, captured)}


def describe_failure(error: BaseException) -> kit.Kept:
    described: kit.Kept
    if isinstance(error, ExceptionGroup):  # A fallback raises one when all its models have failed.
        members = [describe_failure(member) for member in error.exceptions]
        described = {"class": class_name(type(error)), "message": capture(error.message), "members": members}
    else:
        described = describe_error(_without_secret_headers(error))
    carried = {name: value for name in _CARRIED if (value := vars(error).get(name))}
    return described | {
        "carried": {name: keep_reply(v) if isinstance(v, ModelResponse) else keep(v) for name, v in carried.items()}
    }


def _without_secret_headers(error: BaseException) -> BaseException:
    """Nearly every provider sets a cookie, whose placeholder would make each HTTP error unusable."""
    if not isinstance(error, ModelHTTPError) or not error.headers:
        return error
    shown, cleaned = capture(error.headers), copy.copy(error)
    cleaned.headers = {name: value for name, value in error.headers.items() if shown.get(name) == value}
    cleaned.__cause__ = error.__cause__
    return cleaned


def revive_failure(failure: Failure, described: Json) -> Exception:
    if not described or "members" not in described:
        error = revive_error(failure, described)
    elif (group := loaded_class(described["class"], ExceptionGroup)) is not None:
        members = [revive_failure(failure, member) for member in described["members"]]
        error = ExceptionGroup.__new__(group, revive(described["message"], None, ("error",)), members)
    else:
        raise kit.Refused(f"the recorded error is a {described['class']}, which the program has not imported")
    for name in _CARRIED:
        if kept := described.get("carried", {}).get(name):
            vars(error)[name] = revive_reply(kept["value"], kept) if "unseen" in kept else restore(kept, "error", name)
    return error


ERRORS = kit.Errors(describe_failure, revive_failure)
