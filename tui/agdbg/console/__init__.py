"""The console's commands. Importing a module here registers its words."""

from agdbg.console import (
    answer,
    breaks,
    change,
    code,
    compare,
    export,
    findings,
    look,
    machine,
    move,
    program,
    reload,
    replay,
    search,
    threads,
)

__all__ = [
    "answer",
    "breaks",
    "change",
    "code",
    "compare",
    "export",
    "findings",
    "look",
    "machine",
    "move",
    "program",
    "reload",
    "replay",
    "search",
    "threads",
]
