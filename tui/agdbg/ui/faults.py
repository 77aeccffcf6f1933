"""The screen's one boundary: a fault in drawing something must not close the debugger on a held agent."""

import contextlib
import traceback
from collections.abc import Iterator

from agent_hook.capture.redact import redact
from agent_hook.storage.home import private_folder, write_private

seen: dict[str, str] = {}
"""Each distinct fault's message, and its traceback."""


def record(error: BaseException) -> str:
    """Returns what to tell the user."""
    message = redact(f"agdbg failed ({type(error).__name__}: {error})")[:300]
    if message not in seen:
        seen[message] = redact("".join(traceback.format_exception(error)))
    with contextlib.suppress(OSError):
        path = private_folder("console") / "faults.txt"
        write_private(path, "\n".join(seen.values()).encode(errors="replace"))
        return f"{message}. The details are in {path}"
    return message


@contextlib.contextmanager
def contained(report: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report.append(record(error))
