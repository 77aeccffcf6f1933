"""Which processes of one `agdbg run` a new `break line` has reached, told by files in the launch's folder.

A child reads the breakpoints as it starts, and then has no thread of the hook until its first run or call.
"""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from agent_hook.storage.home import is_locked, read_private, write_locked, write_private
from agent_hook.unguarded import off_the_loop

_LONGEST_WAIT_SECONDS = 3
_LOOK_SECONDS = 0.02
_PIDS_BETWEEN_SWEEPS = 67
_MOST_NAMED = 4
_marks: list[tuple[int, os.stat_result]] = []


@off_the_loop()
def mark_process(launch: Path, name: str) -> None:
    with contextlib.suppress(IndexError, OSError):  # A fork must not keep its parent looking alive.
        inherited, file = _marks.pop()
        if os.path.samestat(os.fstat(inherited), file):  # A daemon closes it, and uses its number again.
            os.close(inherited)
    with contextlib.suppress(OSError):
        lock = write_locked(launch / f"python-{os.getpid()}", name.encode(errors="replace"))
        _marks.append((lock, os.fstat(lock)))
        if os.getpid() % _PIDS_BETWEEN_SWEEPS == 0:
            _living(launch)


@off_the_loop()
def mark_reached(breakpoints: Iterable[int]) -> None:
    with contextlib.suppress(KeyError, OSError):
        for each in breakpoints:
            write_private(Path(os.environ["AGDBG_LAUNCH"], f"traces-{os.getpid()}-{each}"), b"")


def _living(launch: Path) -> dict[int, str]:
    found = {}
    for mark in launch.glob("python-*"):
        pid = int(mark.name.removeprefix("python-"))
        with contextlib.suppress(OSError):
            if is_locked(mark):
                found[pid] = read_private(mark).decode()
            else:
                for each in (mark, *launch.glob(f"traces-{pid}-*")):
                    each.unlink()
    return found


def await_reach(launch: Path, breakpoint_id: int) -> str | None:
    """Waits until the processes that listen trace the line, and returns a warning that names all that do not."""
    from agent_hook.capture.scalars import safe_text
    from agent_hook.storage.discovery import live_processes

    def unreached() -> dict[int, str]:
        living = sorted(_living(launch).items())
        return {pid: name for pid, name in living if not (launch / f"traces-{pid}-{breakpoint_id}").exists()}

    deadline, listening = time.monotonic() + _LONGEST_WAIT_SECONDS, {each.pid for each in live_processes()}
    while not listening.isdisjoint(left := unreached()) and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
    if not left:
        return None
    named = ", ".join(f"{safe_text(name)} (pid {pid})" for pid, name in list(left.items())[:_MOST_NAMED])
    more = f" and {len(left) - _MOST_NAMED} more" if len(left) > _MOST_NAMED else ""
    return (
        f"it does not hold yet in {named}{more}: a child that was already running takes it up at its next run or "
        "call, or after `restart`"
    )
