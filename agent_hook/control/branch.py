"""One line of work in the program. It is apart from `stops.py`, which a program does not load with the hook off."""

import itertools
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class Siblings:
    """The threads, or the pool tasks, that one call or thread has started."""

    def __init__(self) -> None:
        self.places = itertools.count(1)
        self.by_place: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        """Each is a thread or a future."""

    def is_at_work(self, place: int) -> bool:
        sibling = self.by_place.get(place)
        return sibling.is_alive() if isinstance(sibling, threading.Thread) else not (sibling is None or sibling.done())


@dataclass(eq=False, slots=True)
class Branch:
    """A thread or a task. Times here and in `Frame` are the journal's `seq`."""

    born: int
    parent: "Branch | None" = None
    is_alive: Callable[[], bool] = lambda: True
    """False when it has ended, and also when that cannot be told."""
    owner: int = 0
    place: int = 0
    """Which of its starter's threads or pool tasks it is, from 1. Unlike its timing, that is the same in a replay."""
    siblings: Siblings | None = None
    id: int = field(default_factory=itertools.count(1).__next__)
    has_met_abort: bool = False

    def may_overtake(self, place: int) -> bool:
        """False if that earlier sibling has ended. What a recording has left for it then shows that places moved."""
        return not 0 < place < self.place or (self.siblings is not None and self.siblings.is_at_work(place))
