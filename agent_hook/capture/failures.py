"""Captures exceptions."""

import traceback

from agent_hook.capture.scalars import safe_text
from agent_hook.locations import is_hook_file
from agent_hook.protocol.events import Failure

_LONGEST_TEXT = 2**20


def capture_failure(error: BaseException, *, with_traceback: bool = True) -> Failure:
    report = traceback.TracebackException.from_exception(error, limit=None if with_traceback else 0)
    report.stack[:] = [frame for frame in report.stack if not is_hook_file(frame.filename)]
    return Failure(
        type=type(error).__name__,
        message=safe_text(report)[:_LONGEST_TEXT],
        traceback=safe_text("".join(report.format()))[-_LONGEST_TEXT:] if with_traceback else "",
    )
