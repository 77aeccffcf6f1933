"""Storage for a million rows: numbers in arrays or bytes, and rare fields only for the rows that have them.

A Python number is 24 to 32 bytes and a pointer to it 8 more; in an array it is 8.
"""

import bisect
import operator
import pickle
from array import array
from collections.abc import Iterator
from typing import Any, Generic, Protocol, TypeVar

from agent_hook.protocol.events import Usage
from agent_hook.protocol.usage import COUNTS

T = TypeVar("T")
_NONE = -(2**63)
_counts_of = operator.attrgetter(*COUNTS)
_NO_COUNTS = [_NONE] * len(COUNTS)


class _Row(Protocol):
    rare: dict[str, Any] | None


class Rare(Generic[T]):
    """A field that nearly always has its default."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, row: _Row, owner: type | None = None) -> T:
        return self._default if row.rare is None else row.rare.get(self._name, self._default)

    def __set__(self, row: _Row, value: T) -> None:
        if row.rare is None:
            row.rare = {}
        row.rare[self._name] = value


class Series(Generic[T]):
    """Values in the order of their `seq`, of which few are distinct. Equal ones are stored once."""

    __slots__ = ("_distinct", "seqs", "values")

    def __init__(self) -> None:
        self.seqs = array("q")
        self.values: list[T] = []
        self._distinct: dict[T, T] = {}

    def add(self, seq: int, value: T) -> None:
        self.seqs.append(seq)
        self.values.append(self._distinct.setdefault(value, value))

    def count_until(self, seq: int) -> int:
        return bisect.bisect_right(self.seqs, seq)


class Tally:
    """A total that can be read as it stood at any moment."""

    __slots__ = ("_seqs", "_totals")

    def __init__(self) -> None:
        self._seqs = array("q")
        self._totals = array("q")

    def add(self, seq: int, amount: int = 1) -> None:
        self._totals.append(self._totals[-1] + amount if self._totals else amount)
        self._seqs.append(seq)

    def at(self, seq: int) -> int:
        count = bisect.bisect_right(self._seqs, seq)
        return self._totals[count - 1] if count else 0


class Usages:
    """What each model call used, or the program reported."""

    __slots__ = ("_counts", "sources")

    def __init__(self) -> None:
        self.sources: Series[tuple[str, bool, bytes]] = Series()
        """The model's name, whether it was a call, and the rest of its usage, which most calls share."""
        self._counts = array("q")

    def add(self, seq: int, model: str, usage: Usage | None, is_call: bool) -> None:
        rest = b""
        if usage and (usage.provider or usage.tier or usage.details or usage.parts):
            rest = pickle.dumps((usage.provider, usage.tier, usage.details, usage.parts))
        self.sources.add(seq, ((usage and usage.model) or model, is_call, rest))
        self._counts.fromlist([_NONE if n is None else n for n in _counts_of(usage)] if usage else _NO_COUNTS)

    def between(self, start: int, stop: int) -> Iterator[tuple[str, Usage, bool]]:
        for index in range(start, stop):
            counts = zip(COUNTS, self._counts[index * len(COUNTS) : (index + 1) * len(COUNTS)], strict=True)
            model, is_call, rest = self.sources.values[index]
            known: dict[str, Any] = {name: count for name, count in counts if count != _NONE}
            usage = Usage(**known, model=None if is_call or model == "model" else model)
            if rest:
                usage.provider, usage.tier, usage.details, usage.parts = pickle.loads(rest)
            yield model, usage, is_call
