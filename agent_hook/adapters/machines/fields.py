"""A model's own attributes, without what its machine put there."""

from collections.abc import Set
from typing import Any

from agent_hook.adapters.machines.chart import flatten
from agent_hook.capture.shapes import public_attributes, reader_for, stored_attributes

_LIBRARIES = ("transitions", "statemachine")


def read_fields(owner: Any, hidden: frozenset[str]) -> dict[str, Any]:
    members = (reader_for(type(owner)) or public_attributes)(owner)  # type: ignore[arg-type]
    return {
        name: member
        for name, member in (list(members.items()) if isinstance(members, dict) else ())
        if name not in hidden and not callable(member) and not _is_machinery(member)
    }


def _is_machinery(member: Any) -> bool:
    return any(cls.__module__.partition(".")[0] in _LIBRARIES for cls in type(member).__mro__)


def is_stored(owner: Any, name: str) -> bool:
    return name in stored_attributes(owner)


def shown_state(value: Any) -> Any:
    """Parallel states as one flat list."""
    return list(flatten(value)) if isinstance(value, list | Set) else value
