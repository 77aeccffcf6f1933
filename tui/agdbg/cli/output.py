"""Printing: colour only on a terminal, and JSON Lines for programs."""

import functools
import json
import sys
from typing import TYPE_CHECKING

from agdbg.errors import BadInput
from agdbg.progress import clear_progress
from agent_hook.protocol.printable import printable
from agent_hook.protocol.values import Json

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


@functools.cache
def _terminal(stderr: bool) -> "Console | None":
    from rich.console import Console  # It is slow to import, and `run` and `ps` print no styled text.

    console = Console(stderr=stderr, soft_wrap=True, highlight=False)
    return console if console.is_terminal else None


def print_line(line: "Text", *, stderr: bool = False) -> None:
    if (terminal := _terminal(stderr)) is None:
        _write(line.plain, stderr)
    else:
        clear_progress()
        terminal.print(line)


def print_plain(text: str, *, stderr: bool = False) -> None:
    for line in text.split("\n"):
        _write(printable(line), stderr)


def _write(line: str, stderr: bool) -> None:
    clear_progress()
    file = sys.stderr if stderr else sys.stdout
    encoding = file.encoding or "utf-8"
    file.write(line.rstrip().encode(encoding, "backslashreplace").decode(encoding) + "\n")


def print_json(value: Json) -> None:
    sys.stdout.write(json.dumps(value) + "\n")


def print_error(message: object) -> None:
    sys.stdout.flush()
    print_plain(f"agdbg: {message}", stderr=True)
    sys.stderr.flush()


def require_terminal(instead: str) -> None:
    from agdbg.launch.system import system

    if not (system.is_terminal(0) and system.is_terminal(system.SCREEN)):
        raise BadInput(f"the screen needs a terminal; {instead}")
