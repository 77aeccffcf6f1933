"""A process beside the program, for one that is about to become the program."""

import json
import os
import sys
from collections.abc import Callable, Sequence

_MAY_GO_ON_AFTER_FORK = sys.platform == "linux"
"""That saves starting a Python. On macOS, the system's libraries can crash in a fork that does not `exec`."""
_VARIABLE = "AGDBG_BESIDE"


def run_beside(work: Callable[..., object], *arguments: object, shares: Sequence[int] = ()) -> None:
    """`work` gets a pipe that closes when the program has ended, and the JSON `arguments`. It keeps `shares` open."""
    program_has_ended, kept_by_program = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setsid()  # Out of reach of the program's signals, so that it can finish its work.
            if os.fork() == 0:  # A grandchild: the program must not find a child that it never started.
                os.close(kept_by_program)
                nowhere = os.open(os.devnull, os.O_RDWR)
                for descriptor in (0, 1):
                    os.dup2(nowhere, descriptor)
                if _MAY_GO_ON_AFTER_FORK:
                    work(program_has_ended, *arguments)
                else:
                    _exec(work, [program_has_ended, *arguments], [program_has_ended, *shares])
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.set_inheritable(kept_by_program, True)


def _exec(work: Callable[..., object], arguments: list[object], descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    # Not on the command line, which other users can read. `-E` keeps the hook out.
    os.environ[_VARIABLE] = json.dumps([f"{work.__module__}:{work.__name__}", arguments])
    os.execv(sys.executable, [sys.executable, "-E", "-P", "-m", __name__])


if __name__ == "__main__":
    import pkgutil

    name, given = json.loads(os.environ.pop(_VARIABLE))
    pkgutil.resolve_name(name)(*given)
