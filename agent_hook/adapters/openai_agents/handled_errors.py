"""Errors that the SDK handled itself, in a replay."""

from agent_hook.codec.reviving import revive_error
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json


def revive_handled_error(failure: Failure, described: Json) -> Exception:
    """The SDK turned this error into text, so the program never sees it, and a namesake will do for the record."""
    try:
        return revive_error(failure, described)
    except Refused:
        namesake: type[Exception] = type(failure.type, (Exception,), {})
        return namesake(failure.message)
