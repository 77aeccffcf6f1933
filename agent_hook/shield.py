"""The one boundary that keeps the hook's own faults from reaching the agent.

While the hook only watches, a fault costs one line on stderr. Once the user has asked for control, going on after a
fault could let a call run that should have been held, so `shielded` hands it to `fail_closed`. Work that no
breakpoint or replay depends on is marked `fails_open` instead.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

from agent_hook import unguarded
from agent_hook.protocol.printable import printable

P = ParamSpec("P")
R = TypeVar("R")

_MOST_FAULTS_RECORDED = 100
_recorded: set[str] = set()
_here = threading.local()
_said: set[str] = set()
on_fault: Callable[[str], object] = lambda message: None  # noqa: E731


class OutOfSight(Exception):
    """Not a bug, but a call that the hook knows it cannot see into. Its message is a whole sentence."""


class PastBreakpoints(OutOfSight):
    """It concerns breakpoints only. A replay has its own way to stop it, or to list it."""


def say(message: str) -> None:
    """One line on the real stderr, which neither the program's redirections nor pytest's `sys.stderr` swallow."""
    with contextlib.suppress(Exception):
        unguarded.write_error(f"agdbg: {printable(message)}\n".encode(errors="replace"))


def say_once(error: BaseException, message: str) -> None:
    """A full disk fails in many places, and a bug at many calls. Each costs one line."""
    trouble = "system" if isinstance(error, OSError) else message if isinstance(error, OutOfSight) else "bug"
    if trouble not in _said:
        _said.add(trouble)
        say(message)


def describe(doing: str, error: BaseException) -> str:
    message = f"{type(error).__name__} in {doing}"
    with contextlib.suppress(Exception):
        from agent_hook.capture.redact import redact

        message = redact(str(error) if isinstance(error, OutOfSight) else f"{message}: {error}")
    return message


def record(message: str) -> bool:
    """Puts each distinct fault into the recording once, and says whether this one was new."""
    if message in _recorded or len(_recorded) >= _MOST_FAULTS_RECORDED:
        return False
    _recorded.add(message)
    with contextlib.suppress(Exception):
        on_fault(message)
    return True


def tell(problem: str) -> None:
    """Once, in the timeline and on stderr."""
    if record(problem):
        say(f"{problem}.")


def report(doing: str, error: BaseException) -> str:
    """For a fault after which the program goes on."""
    try:
        message = describe(doing, error)
        if record(message):
            say_once(error, f"{message}. The program goes on.")
    except RecursionError:  # The program's stack is full, and what room is left is its own.
        return doing
    return message


fail_closed: Callable[[str, BaseException], object] = report
"""Replaced once the process has a session, in which a program can be held."""


def fails_open(function: Callable[P, R]) -> Callable[P, R | None]:
    """The function returns None where it would have raised, whatever is armed."""
    return _catching(function, fails_closed=False)


def shielded(function: Callable[P, R]) -> Callable[P, R | None]:
    """Like `fails_open` while nothing is armed. Otherwise the program first waits at the fault, or is stopped."""
    return _catching(function, fails_closed=True)


def stop_for(unseen: OutOfSight) -> None:
    """Holds an armed program until the user has decided. Otherwise it costs a line."""
    shielded(_raise)(unseen)


def _raise(error: Exception) -> None:
    raise error


@contextlib.contextmanager
def only_reporting() -> Iterator[None]:
    """For work on a thread that is already held, where a second hold would keep the first from being served."""
    earlier, _here.only_reports = getattr(_here, "only_reports", False), True
    try:
        yield
    finally:
        _here.only_reports = earlier


def _catching(function: Callable[P, R], *, fails_closed: bool) -> Callable[P, R | None]:
    @functools.wraps(function)
    def shield(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            handle = fail_closed if fails_closed and not getattr(_here, "only_reports", False) else report
            handle(function.__qualname__, error)
            return None

    return shield
