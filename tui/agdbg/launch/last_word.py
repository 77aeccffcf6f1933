"""Gives the report at the end of an `agdbg run --no-ui`, whose own process has become the program."""

import os
import select
from collections.abc import Callable
from pathlib import Path

from agent_hook.process import exit_report
from agent_hook.shield import say

_LOOK_SECONDS = 0.5


def report_at_end(launch: Path) -> None:
    """A Python with the hook reports as it exits. This covers a shell script, a runner, and a Python that is killed."""
    exit_report.name_speaker(launch, os.getpid())

    def report(program_has_ended: int) -> None:
        # A daemon that the program forked keeps the pipe open, and our stderr must not stay open with it.
        while not exit_report.has_concluded(launch):
            if select.select([program_has_ended], [], [], _LOOK_SECONDS)[0] and not os.read(program_has_ended, 4096):
                for line in [] if exit_report.has_concluded(launch) else exit_report.conclude(launch):
                    say(line)
                return

    run_beside(report)


def run_beside(work: Callable[[int], object]) -> None:
    """For a process that is about to become the program. `work` gets a pipe that closes when the program has ended."""
    program_has_ended, kept_by_program = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setsid()  # Out of reach of the program's signals, so that it can finish its work.
            if os.fork() == 0:  # A grandchild: the program must not find a child that it never started.
                os.close(kept_by_program)
                nowhere = os.open(os.devnull, os.O_RDWR)
                for descriptor in (0, 1):
                    os.dup2(nowhere, descriptor)
                work(program_has_ended)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.set_inheritable(kept_by_program, True)
