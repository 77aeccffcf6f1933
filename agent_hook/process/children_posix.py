"""Stops what a program has started, before it becomes itself again."""

import contextlib
import os
import signal
import time
from pathlib import Path

from agent_hook.storage.discovery import live_processes

_GRACE_SECONDS = 3
_LOOK_SECONDS = 0.02


def stop_children(launch: Path, since: float) -> None:
    """A worker or a server that was left would go on working, and keep its port."""
    hooked = [each.pid for each in live_processes() if each.launch == str(launch) and each.parent_pid == os.getpid()]
    left = {*_descendants(since), *hooked}
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (left := set(filter(_is_running, left))) and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)


def _descendants(since: float) -> list[int]:
    """On Linux, those in this process group. A shell may have left us older children, such as a `tee` of the output."""
    children: dict[int, list[int]] = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = file.read_bytes().rpartition(b")")[2].split()
            parent, group, born = int(fields[1]), int(fields[2]), int(fields[19]) / os.sysconf("SC_CLK_TCK")
            if group == os.getpgrp() and born >= since:
                children.setdefault(parent, []).append(int(file.parent.name))
    found = list(children.get(os.getpid(), ()))
    for each in found:
        found += children.get(each, ())
    return found


def _is_running(pid: int) -> bool:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
