"""Tells whether a redacted value has changed. A mark is only ever compared in memory, and never recorded."""

from typing import Any

from agent_hook.capture.shapes import is_pydantic_url, reader_for, stored_attributes

_DEEPEST = 3
_WIDEST = 32


def is_wrapped_secret(value: Any) -> bool:
    """Such as pydantic's `SecretStr`, which is captured as opaque."""
    return type(value).__name__.startswith("Secret")


def mark_of(secret: Any, depth: int = _DEEPEST) -> int:
    cls: Any = type(secret)
    for base in (str, bytes, int):
        if issubclass(cls, base):
            return base.__hash__(secret)
    if is_pydantic_url(cls):
        return hash(str(secret))
    read = reader_for(cls) or (stored_attributes if is_wrapped_secret(secret) else None)
    if read is None or not depth:
        return 0
    members = read(secret)
    items = list(members.values()) if isinstance(members, dict) else members
    return hash(tuple(mark_of(item, depth - 1) for item in items[:_WIDEST]))
