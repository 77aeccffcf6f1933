"""Chooses which machines are shown as idle, since a program may hold thousands."""

import collections
import itertools
import threading
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_OF_A_FAMILY = 20
_MOST = 60


class Listing(Generic[T]):
    """The machines that can still take events, by family, in the order in which they last moved."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._families: dict[str, collections.OrderedDict[T, None]] = {}

    def put_first(self, family: str, machine: T) -> None:
        with self._lock:
            members = self._families.setdefault(family, collections.OrderedDict())
            members[machine] = None
            members.move_to_end(machine)

    def remove(self, family: str, machine: T) -> None:
        with self._lock:
            members = self._families.get(family)
            if members is not None:
                members.pop(machine, None)
                if not members:
                    del self._families[family]

    def has(self, family: str, machine: T) -> bool:
        return machine in self._families.get(family, ())

    def everyone(self) -> list[T]:
        with self._lock:
            return [machine for members in self._families.values() for machine in members]

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._families.values()))

    def to_show(self) -> list[T]:
        """The families take turns, so that a large one does not crowd out the others."""
        with self._lock:
            newest = [list(itertools.islice(reversed(each), _MOST_OF_A_FAMILY)) for each in self._families.values()]
        by_turns = itertools.chain.from_iterable(itertools.zip_longest(*newest))
        return list(itertools.islice(filter(None, by_turns), _MOST))
