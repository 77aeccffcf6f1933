"""Stops what a program has started, before it becomes itself again."""

import contextlib
import os
import sys
from pathlib import Path

import psutil

from agent_hook.storage.discovery import live_processes

_GRACE_SECONDS = 3


def stop_children(launch: Path, since: float) -> None:
    """A worker or a server that was left would go on working, and keep its port."""
    left = set(_descendants(psutil.Process(), since))
    for each in live_processes():
        if each.launch == str(launch) and each.parent_pid == os.getpid():
            with contextlib.suppress(psutil.Error):
                left.add(psutil.Process(each.pid))
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in left:
            with contextlib.suppress(psutil.Error):
                end(process)
        left = set(psutil.wait_procs(left, _GRACE_SECONDS)[1])


def _descendants(parent: psutil.Process, since: float) -> list[psutil.Process]:
    """Those in this process group. A shell may have left us older children, such as a `tee` of the output."""
    boot = psutil.boot_time() if sys.platform == "linux" else 0.0  # See `FirstStart.time`.
    found = []
    for child in parent.children():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getpgid(child.pid) == os.getpgrp() and child.create_time() - boot >= since:
                found += [child, *_descendants(child, since)]
    return found
