"""The attributes that capture has left out of objects in this process, so that a comparison can own up to them."""

from typing import Any

from agent_hook.capture.shapes import hidden_members

_MOST = 200
# What these keep beside their fields is bookkeeping, which their adapters restore where it matters.
FRAMEWORKS = frozenset({"agents", "anthropic", "langchain", "langchain_core", "langgraph", "openai", "pydantic_ai"})

names: dict[str, None] = {}
"""Such as `Order._amount`, in the order in which they were first met."""


def note_hidden(record: Any, shown: dict[Any, Any]) -> dict[str, Any]:
    """Notes and returns what the record holds beside the members that were captured."""
    hidden, cls = hidden_members(record, shown), type(record)
    if hidden and len(names) < _MOST and str(cls.__module__).partition(".")[0] not in FRAMEWORKS:
        names.update((f"{cls.__name__}.{each}", None) for each in hidden if not each.startswith("__"))
    return hidden
