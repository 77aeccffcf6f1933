"""What the benchmarks share: a row of the table, and ways to time."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass
class Row:
    what: str
    ours: float
    theirs: float
    against: str
    most: float
    """The target for `ours / theirs`."""
    unit: str = "s"


def in_child(function, *args, env=None, under=()):
    """The function's result, from a new process: the hook and its peers all patch the one that they run in."""
    return json.loads(subprocess.check_output([*under, *command_for(function, *args)], env=env).splitlines()[-1])


def command_for(function, *args):
    call = f"from {function.__module__} import {function.__name__} as f; print(json.dumps(f(*{args!r})))"
    return [sys.executable, "-c", f"import json; {call}"]


def cpu_seconds(work, *, times=1):
    """Of all the process's threads, so that an exporter in the background counts."""
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times


def memory_of(pid, field="VmRSS"):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))
