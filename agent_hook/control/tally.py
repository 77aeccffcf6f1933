"""What the processes of one `agdbg run` have seen, for the report at its end.

Each fact goes to a file in the launch's folder when it is first learnt, because a worker may be killed unannounced.
"""

import contextlib
import json
import os
from pathlib import Path

from agent_hook.storage.system import system

Fact = tuple[str | int, ...]
SAW_A_CALL: Fact = ("saw a call",)
REPORTS_ITSELF: Fact = ("reports itself",)
"""Something else says what was not seen or held: a JavaScript program's listener, or an `agdbg run` inside."""

_FILE = "tally.jsonl"
_launch = os.environ.get("AGDBG_LAUNCH")
_facts: dict[Fact, None] = {}


def note(*facts: Fact) -> None:
    fresh = [fact for fact in facts if fact not in _facts]
    _facts.update(dict.fromkeys(fresh))
    if fresh and _launch:
        add(Path(_launch), *fresh)


def add(launch: Path, *facts: Fact) -> None:
    with contextlib.suppress(OSError):
        descriptor = system.open_to_append(launch / _FILE)
        try:
            os.write(descriptor, "".join(f"{json.dumps(fact)}\n" for fact in facts).encode())
        finally:
            os.close(descriptor)


def of_this_process() -> list[Fact]:
    return list(_facts)


def take(launch: Path) -> list[Fact]:
    """The facts of all its processes, oldest first. A restarted program begins with none."""
    facts = []
    with contextlib.suppress(FileNotFoundError):
        for line in (launch / _FILE).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # A full disk leaves half a line.
                facts.append(tuple(json.loads(line)))
        (launch / _FILE).unlink()
    return facts
