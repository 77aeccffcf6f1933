"""The tools, models and states that this process has declared or used."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

_MOST_NAMES = 10_000


class Tool(Protocol):
    """A tool that `tools` lists and `call` runs."""

    def describe(self) -> tuple[str, Any]:
        """Its description, and the JSON Schema of its arguments."""

    def prepare(self, args: dict[str, Any]) -> tuple[dict[str, Any], Callable[[], Any]]:
        """The arguments as live values, and what runs the tool: it may return an awaitable. Raises `Refused`."""


class Found:
    """A tool that the program has not marked."""

    binding: str
    """Where its code was found, or why it was not, as `tools` tells it."""


bind_named: Callable[[Sequence[str]], object] = lambda named: None  # noqa: E731
"""Binds the functions that `--tool` names. The layer that knows functions puts itself here."""

_names: dict[str, set[str]] = {"tool": set(), "model": set(), "state": set()}
tools: dict[str, Callable[[], Tool | None]] = {}
"""Weak references, or anything called the same way: listing a tool does not keep it alive."""


def note(kind: str, name: str) -> None:
    known = _names.get("state" if kind == "step" else kind)
    if known is not None and len(known) < _MOST_NAMES and str(name).isprintable():
        known.add(str(name))


def add_tool(name: str, find: Callable[[], Tool | None]) -> None:
    note("tool", name)
    if name in _names["tool"]:
        tools[name] = find


def names(kind: str) -> list[str]:
    if kind != "error":
        return sorted(_names.get(kind, ()))
    from agent_hook.codec.classes import loaded_subclasses

    return [cls.__name__ for cls in loaded_subclasses(BaseException)]
