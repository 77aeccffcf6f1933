"""The name of each machine's run, and the call that it lies in."""

import collections
import functools
import threading
import weakref
from typing import NamedTuple, Protocol

from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.protocol.nesting import nearest


class Place(NamedTuple):
    name: str
    parent: Call | None

    @property
    def has_outlived_parent(self) -> bool:
        return self.parent is not None and self.parent.run_record.frame.ended is not None


class Nested(Protocol):
    def end_run(self) -> None: ...


class Places:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._counts: weakref.WeakKeyDictionary[object, collections.Counter[str]] = weakref.WeakKeyDictionary()
        self._nested: dict[ActiveRun, weakref.WeakSet[Nested]] = {}

    def new(self, title: str, built_in: Call | None) -> Place:
        """Machines with one title are numbered as they are built, which is how a replay tells them apart."""
        # A step is passed over, because it ends too soon to hold a machine.
        parent = nearest(built_in, lambda each: each.kind in ("run", "tool", "model"))
        with self._lock:
            counts = self._counts.setdefault(parent or self, collections.Counter())
            counts[title] += 1
            return Place(title if counts[title] == 1 else f"{title} {counts[title]}", parent)

    def end_with(self, outer: ActiveRun, machine: Nested) -> None:
        """The machine's run is to end when `outer` does."""
        with self._lock:
            if outer not in self._nested:
                outer.on_end.append(functools.partial(self._end_nested, outer))
            self._nested.setdefault(outer, weakref.WeakSet()).add(machine)

    def _end_nested(self, outer: ActiveRun) -> None:
        with self._lock:
            nested = list(self._nested.pop(outer, ()))
        for machine in nested:
            machine.end_run()
