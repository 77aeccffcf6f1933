"""A copy of a value that later changes to its containers and records do not reach."""

import copy
import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from agent_hook.capture.shapes import IMMUTABLE_TYPES, is_pydantic_model

_CONTAINERS = frozenset({dict, list, set, deque, Counter, OrderedDict, defaultdict})


def _is_record(cls: type) -> bool:
    return is_pydantic_model(cls) or dataclasses.is_dataclass(cls)


def copied(value: Any, made: dict[int, Any] | None = None) -> Any:
    """Anything else, such as a client, is shared."""
    if type(value) in IMMUTABLE_TYPES:
        return value
    made = {} if made is None else made
    if id(value) in made:
        return made[id(value)]
    if type(value) is tuple:
        return tuple(copied(item, made) for item in value)
    is_container = type(value) in _CONTAINERS  # Filling a subclass would run the program's code.
    if not (is_container or (_is_record(type(value)) and hasattr(value, "__dict__"))):
        return value
    if hasattr(type(value), "__del__"):  # The copy's would close what the original still uses.
        return value
    made[id(value)] = duplicate = copy.copy(value)
    members: Any = duplicate if is_container else vars(duplicate)
    for key in list(members) if isinstance(members, dict) else () if isinstance(members, set) else range(len(members)):
        members[key] = copied(members[key], made)
    return duplicate
