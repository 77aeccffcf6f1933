"""A copy of a value that later changes to its containers and records do not reach."""

import copy
import dataclasses
from typing import Any

from agent_hook.capture.shapes import is_pydantic_model


def copied(value: Any, made: dict[int, Any] | None = None) -> Any:
    """Anything else, such as a client, is shared."""
    made = {} if made is None else made
    if id(value) in made:
        return made[id(value)]
    if type(value) is tuple:
        return tuple(copied(item, made) for item in value)
    is_record = is_pydantic_model(type(value)) or (dataclasses.is_dataclass(value) and not isinstance(value, type))
    if not (isinstance(value, dict | list) or (is_record and hasattr(value, "__dict__"))):
        return value
    made[id(value)] = duplicate = copy.copy(value)
    members: Any = vars(duplicate) if is_record else duplicate
    for key in range(len(members)) if isinstance(members, list) else list(members):
        members[key] = copied(members[key], made)
    return duplicate
