"""The name of each machine's run, and the call that it lies in."""

import collections
import functools
import threading
import weakref
from typing import Any

from agent_hook.adapters.machines.run import MachineRun
from agent_hook.adapters.machines.watched import Watched
from agent_hook.engine.calls import Call
from agent_hook.protocol.nesting import nearest


class Places:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._places: weakref.WeakKeyDictionary[Watched, tuple[str, Call | None]] = weakref.WeakKeyDictionary()
        self._counts: weakref.WeakKeyDictionary[Any, collections.Counter[str]] = weakref.WeakKeyDictionary()
        self._nested: dict[Call, weakref.WeakSet[Watched]] = {}

    def add(self, watched: Watched) -> None:
        with self._lock:
            self._places[watched] = self._new_place(watched, _home(watched.session.open_call()))

    def forget(self, watched: Watched) -> None:
        with self._lock:
            self._places.pop(watched, None)

    def _new_place(self, watched: Watched, parent: Call | None) -> tuple[str, Call | None]:
        """Numbered as they are built, which is how a replay tells them apart."""
        counts = self._counts.setdefault(parent or self, collections.Counter())
        counts[watched.title] += 1
        number = counts[watched.title]
        return watched.title if number == 1 else f"{watched.title} {number}", parent

    def place(self, watched: Watched) -> tuple[str, Call | None]:
        """The name and parent of its next run. One that outlives the run it was built in goes on alone."""
        with self._lock:
            if self.has_outlived_parent(watched):
                self._places[watched] = self._new_place(watched, None)
            return self._places[watched]

    def has_outlived_parent(self, watched: Watched) -> bool:
        parent = self._places.get(watched, ("", None))[1]
        return parent is not None and parent.run_record.frame.ended is not None

    def end_with_parent(self, watched: Watched, run: MachineRun) -> None:
        if run.parent is not None:
            outer = run.parent.run_record
            with self._lock:
                if outer not in self._nested:
                    outer.on_end.append(functools.partial(self._end_nested, outer))
                self._nested.setdefault(outer, weakref.WeakSet()).add(watched)

    def _end_nested(self, outer: Call) -> None:
        with self._lock:
            nested = list(self._nested.pop(outer, ()))
        for watched in nested:
            watched.end_run()


def _home(call: Call | None) -> Call | None:
    """The run, tool call or model call that a machine is built in. A step ends too soon to hold it."""
    return nearest(call, lambda each: each.kind in ("run", "tool", "model"))
