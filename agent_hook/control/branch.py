"""One line of work in the program. It is apart from `stops.py`, which a program does not load with the hook off."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field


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
    id: int = field(default_factory=itertools.count(1).__next__)
    has_met_abort: bool = False
