"""Gives the report at the end of an `agdbg run --no-ui`, whose own process has become the program."""

import os
import select
from pathlib import Path

from agdbg.launch.beside_posix import run_beside
from agent_hook.process import exit_report
from agent_hook.shield import say

_LOOK_SECONDS = 0.5


def report_at_end(launch: Path) -> None:
    """A Python with the hook reports as it exits. This covers a shell script, a runner, and a Python that is killed."""
    exit_report.name_speaker(launch, os.getpid())
    run_beside(_report, str(launch))


def _report(program_has_ended: int, folder: str) -> None:
    launch = Path(folder)
    # A daemon that the program forked keeps the pipe open, and our stderr must not stay open with it.
    while not exit_report.has_concluded(launch):
        if select.select([program_has_ended], [], [], _LOOK_SECONDS)[0] and not os.read(program_has_ended, 4096):
            for line in [] if exit_report.has_concluded(launch) else exit_report.conclude(launch):
                say(line)
            return
