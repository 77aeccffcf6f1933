"""Values that a replay needs beside a call's result."""

from typing import Any

from agent_hook.capture.types import describe_types, revive, revive_error
from agent_hook.capture.walk import capture
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json


def store(value: Any) -> Json:
    captured = capture(value)
    return {"value": captured, "types": describe_types(value, captured)}


def restore(stored: Json, *path: str | int) -> Any:
    return revive(stored["value"], stored["types"], path)


def revive_handled_error(failure: Failure, described: Json) -> Exception:
    """The SDK turned this error into text, so the program never sees it, and a namesake will do for the record."""
    try:
        return revive_error(failure, described)
    except Refused:
        namesake: type[Exception] = type(failure.type, (Exception,), {})
        return namesake(failure.message)
