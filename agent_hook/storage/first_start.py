"""How a launch without the screen began, and so how `restart` begins it again.

It keeps to the standard library, since the program would wait for the launcher to import msgspec.
"""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

from agent_hook.protocol.values import Json
from agent_hook.storage.home import REPLAY_FILE, read_private, write_private

_FILE = "first-start.json"


class FirstStart(NamedTuple):
    paused: bool
    replay: Json
    """Its `Settings`, if it is a replay."""
    time: float
    """On the clock by which the system dates a process. Linux counts from its boot, which it dates only to a second."""


def write_first_start(launch: Path, *, paused: bool) -> None:
    now = time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.time()
    first = FirstStart(paused, _read(launch / REPLAY_FILE), now)
    write_private(launch / _FILE, json.dumps(first._asdict()).encode())


def read_first_start(launch: Path) -> FirstStart | None:
    fields = _read(launch / _FILE)
    return None if fields is None else FirstStart(**fields)


def _read(path: Path) -> Json:
    return json.loads(read_private(path)) if path.exists() else None
