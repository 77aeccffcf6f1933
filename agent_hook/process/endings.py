"""Notices a process that ends itself by a signal, as a server does once it has shut down, and tells a reload."""

import contextlib
import functools
import os
import signal
from collections.abc import Callable

from agent_hook.control.loaded_sources import program_modules

_ENDING = (signal.SIGTERM, signal.SIGINT)


def before_ending_by_signal(close: Callable[[str], object]) -> None:
    """No exit handler runs after such a signal, so the process would seem to have crashed."""
    raise_signal = signal.raise_signal

    @functools.wraps(raise_signal)
    def close_and_raise(number: int, /) -> None:
        if number in _ENDING and signal.getsignal(number) == signal.SIG_DFL:
            close(signal.Signals(number).name)
        raise_signal(number)

    signal.raise_signal = close_and_raise


def changed_source(since: float) -> str | None:
    """A file of the program that it has loaded, and that was saved after that time."""
    for file, _ in program_modules():
        with contextlib.suppress(OSError):
            if os.stat(file).st_mtime > since:
                return file
    return None
