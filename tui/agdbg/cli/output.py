"""Printing: colour only on a terminal, and JSON Lines for programs."""

import functools
import json
import sys

from rich.console import Console
from rich.text import Text

from agdbg.progress import clear_progress
from agdbg.text.safe import styled_lines
from agent_hook.protocol.values import Json


@functools.cache
def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def print_line(line: Text, *, stderr: bool = False) -> None:
    clear_progress()
    console = _console(stderr)
    if console.is_terminal:
        console.print(line)
    else:
        console.file.write(
            line.plain.rstrip().encode(console.encoding, "backslashreplace").decode(console.encoding) + "\n"
        )


def print_json(value: Json) -> None:
    sys.stdout.write(json.dumps(value) + "\n")


def print_error(message: object) -> None:
    sys.stdout.flush()
    for line in styled_lines(f"agdbg: {message}"):
        print_line(line, stderr=True)
