"""Programs on Linux and macOS."""

import os
import shlex
import signal
from pathlib import Path
from typing import Any

PYTHONS = ("bin/python",)
"""Where an environment has its Python."""
DETACHED: dict[str, Any] = {"start_new_session": True}
"""For `Popen`, so that neither Ctrl-C nor the terminal's closing reaches a process."""
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
EDITORS = ("nano", "vim", "vi")
SCREEN = 2
"""The descriptor that Textual draws on."""

command_line, is_terminal = shlex.join, os.isatty


def runnable(command: list[str]) -> list[str]:
    return command


def make_orders_pipe(path: Path) -> None:
    os.mkfifo(path, 0o600)


def send_order(path: Path, line: bytes) -> bool:
    """Whether a keeper was there to take it."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    os.set_blocking(descriptor, True)
    with open(descriptor, "wb") as pipe:
        pipe.write(line)
    return True
