"""Pydantic AI's replies and errors in a recording: what their captured form leaves out, and the way back."""

import copy
import dataclasses
from dataclasses import replace

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse, ToolCallPart

from agent_hook.capture.walk import capture
from agent_hook.codec.classes import class_name, loaded_class
from agent_hook.codec.describing import describe_error, describe_types, keep
from agent_hook.codec.reviving import restore, revive, revive_error
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json, is_whole

_TIMINGS = ("request_timestamp", "duration")
# What a failed request still cost, and the attempts before it. The run counts both.
_CARRIED = ("attempts", "_pydantic_ai_failed_attempts", "_pydantic_ai_partial_response")


def describe_reply(reply: ModelResponse, shown: ModelResponse, captured: Json) -> dict[str, Json]:
    """`shown` is the reply as it was captured, with its tools' arguments read."""
    counted = {field.name for field in dataclasses.fields(reply.usage)}
    unseen = {
        "timings": {name: getattr(reply, name) for name in _TIMINGS},
        "usage": {name: count for name, count in vars(reply.usage).items() if name not in counted},
        # The raw text would give away what the captured arguments redact.
        "arguments": [part.args for part in reply.parts if type(part) is ToolCallPart] if is_whole(captured) else None,
    }
    untimed = replace(shown, request_timestamp=None, duration=None)
    return {"types": describe_types(untimed, captured), "unseen": keep(unseen)}


def revive_reply(captured: Json, described: dict[str, Json]) -> ModelResponse:
    reply: ModelResponse = revive(captured, described["types"], ("result",))
    unseen = restore(described["unseen"], "result")
    vars(reply.usage).update(unseen["usage"])
    raw = iter(unseen["arguments"])
    parts = [replace(part, args=next(raw)) if type(part) is ToolCallPart else part for part in reply.parts]
    return replace(reply, parts=parts, **{name: unseen["timings"][name] for name in _TIMINGS})


def keep_reply(reply: ModelResponse) -> dict[str, Json]:
    """One that is not its call's result."""
    captured = capture(reply)
    return {"value": captured, **describe_reply(reply, reply, captured)}


def describe_failure(error: BaseException) -> dict[str, Json]:
    described: dict[str, Json]
    if isinstance(error, ExceptionGroup):  # As when every model of a fallback has failed.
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
        raise Refused(f"the recorded error is a {described['class']}, which the program has not imported")
    for name in _CARRIED:
        if kept := described.get("carried", {}).get(name):
            vars(error)[name] = revive_reply(kept["value"], kept) if "unseen" in kept else restore(kept, "error", name)
    return error
