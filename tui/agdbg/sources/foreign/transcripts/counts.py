"""Token counts as files have them. One that has been through a data frame has `12.0` or `"12"` for 12."""

import re

from agent_hook.protocol.events import Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json

_WHOLE = re.compile(r"([0-9]{1,14})(?:\.0)?")


def usage_in(holder: Json) -> Usage | None:
    if not isinstance(holder, dict):
        return None
    return read_usage({key: whole_numbers(value) if "usage" in key else value for key, value in holder.items()})


def whole_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: whole_numbers(member) for key, member in value.items()}
    found = _WHOLE.fullmatch(str(value)) if isinstance(value, float | str) else None
    return int(found[1]) if found else value
