"""`agdbg run --checkpoints`. What was given may hold a password, so no message here quotes more than a plain path."""

import os
import re

from agdbg.errors import BadInput
from agent_hook.protocol.starting import CHECKPOINTS_VARIABLE, imported_by

_SQLITE_MARK = b"SQLite format 3\0"
# Were the password to hold a bare `@` or `/`, Postgres would take its rest for the host, and name that in its errors.
_POSTGRES_URL = re.compile(r"postgres(ql)?://([^@/]*@)?([\w.%,-]|\[[\w:]+\]|:\d+(?![^,/?]))*([/?][^@]*)?")


def checkpoints_environment(given: str | None, command: list[str]) -> dict[str, str]:
    if given is None:
        return {}
    if not imported_by(command):
        raise BadInput("--checkpoints goes with a graph: agdbg run --checkpoints PATH|URL FILE.py:GRAPH")
    if _POSTGRES_URL.fullmatch(given):
        return {CHECKPOINTS_VARIABLE: given}
    if not os.path.exists(given) and re.search(r"://|[@=]", given):
        raise BadInput(
            "--checkpoints takes the path of a SQLite file, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a password, write @ as %40 and / as %2F"
        )
    try:
        with open(given, "rb") as file:
            is_database = file.read(len(_SQLITE_MARK)) in (_SQLITE_MARK, b"")
    except FileNotFoundError:
        raise BadInput(f"--checkpoints: there is no file {given}. To begin a new database, `touch` it first") from None
    except OSError as error:
        raise BadInput(f"--checkpoints: cannot read {given}: {error.strerror}") from None
    if not is_database:
        raise BadInput(f"--checkpoints: {given} is not a SQLite database")
    return {CHECKPOINTS_VARIABLE: os.path.realpath(given)}
