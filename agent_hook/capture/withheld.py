"""The attributes that capture has left out of objects in this process, so that a comparison can own up to them."""

from collections.abc import Iterable

_MOST = 200
# What these keep beside their fields is bookkeeping, which their adapters restore where it matters.
FRAMEWORKS = frozenset({"agents", "anthropic", "langchain", "langchain_core", "langgraph", "openai", "pydantic_ai"})

names: dict[str, None] = {}
"""Such as `Order._amount`, in the order in which they were first met."""


def note(cls: type, attributes: Iterable[str]) -> None:
    if len(names) < _MOST and str(cls.__module__).partition(".")[0] not in FRAMEWORKS:
        names.update((f"{cls.__name__}.{each}", None) for each in attributes if not each.startswith("__"))
