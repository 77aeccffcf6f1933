"""The one boundary that keeps the hook's own faults from reaching the agent."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_MOST_FAULTS_RECORDED = 100
_recorded: set[str] = set()
_said: set[str] = set()
on_fault: Callable[[str], object] = lambda message: None  # noqa: E731


def say(message: str) -> None:
    """One line on the real stderr, which neither the program's redirections nor pytest's `sys.stderr` swallow."""
    from agent_hook.protocol.printable import printable

    with contextlib.suppress(OSError):
        os.write(2, f"agdbg: {printable(message)}\n".encode(errors="replace"))


def say_once(error: BaseException, message: str) -> None:
    """A full disk fails in many places, and a bug at many calls. Each costs one line."""
    trouble = "system" if isinstance(error, OSError) else "bug"
    if trouble not in _said:
        _said.add(trouble)
        say(message)


def report(doing: str, error: BaseException) -> str:
    """Records each distinct fault once, and prints only the first."""
    message = f"{type(error).__name__} in {doing}"
    with contextlib.suppress(Exception):
        from agent_hook.capture.redact import redact

        message = redact(f"{message}: {error}")
        if message not in _recorded and len(_recorded) < _MOST_FAULTS_RECORDED:
            _recorded.add(message)
            say_once(error, f"{message}. The program goes on.")
            on_fault(message)
    return message


def shielded(function: Callable[P, R]) -> Callable[P, R | None]:
    """The function returns None where it would have raised."""

    @functools.wraps(function)
    def shield(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            report(function.__qualname__, error)
            return None

    return shield
