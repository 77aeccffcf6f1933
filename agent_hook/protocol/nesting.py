"""Walks outwards through what lies one inside another: calls, frames, entries and runs."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar


class Nested(Protocol):
    @property
    def parent(self) -> Any: ...


class NestedCall(Nested, Protocol):
    @property
    def kind(self) -> str: ...


N = TypeVar("N", bound=Nested)
C = TypeVar("C", bound=NestedCall)


def outwards(inner: N | None) -> Iterator[N]:
    """Itself, then each one around it."""
    while inner is not None:
        yield inner
        inner = inner.parent


def nearest(inner: N | None, fits: Callable[[N], object]) -> N | None:
    """Itself, or the first around it that fits."""
    while inner is not None and not fits(inner):
        inner = inner.parent
    return inner


def past_functions(call: C | None) -> C | None:
    """A `function` call only traces a part of the call that it is in."""
    while call is not None and call.kind == "function":
        call = call.parent
    return call
