"""Captures exceptions."""

import traceback

from agent_hook.capture.labels import key_names
from agent_hook.capture.locations import is_hook_file, is_program_file
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Failure

_LONGEST_TEXT = 2**20
_MOST_KEYS = 64


def capture_failure(error: BaseException, *, with_traceback: bool = True) -> Failure:
    report = traceback.TracebackException.from_exception(error, limit=None if with_traceback else 0)
    report.stack[:] = [frame for frame in report.stack if not is_hook_file(frame.filename)]
    return Failure(
        type=type(error).__name__,
        message=safe_text(report)[:_LONGEST_TEXT],
        traceback=safe_text("".join(report.format()))[-_LONGEST_TEXT:] if with_traceback else "",
        local_keys=_local_keys(error) if with_traceback and isinstance(error, KeyError) else {},
    )


def _local_keys(error: BaseException) -> dict[str, list[str]]:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if is_program_file(frame.f_code.co_filename)]
    variables = list(frames[-1].f_locals.items()) if frames and frames[-1].f_code.co_name != "<module>" else []
    small = [(name, value) for name, value in variables if type(value) is dict and len(value) <= _MOST_KEYS]
    return {name: key_names(list(value)) for name, value in small[:_MOST_KEYS]}
