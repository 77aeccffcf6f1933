"""Tells the program's own code from libraries, and finds the line that made a call."""

import functools
import os
import sys
from collections.abc import Container
from types import CodeType, FrameType

from agent_hook.capture.stubs import is_stub

HOOK_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_SCHEDULERS = tuple(f"{os.sep}{name}{os.sep}" for name in ("asyncio", "_core", "concurrent"))
_DEEPEST_SEARCH = 40


def is_hook_file(filename: str) -> bool:
    return filename.startswith(HOOK_FOLDER)


@functools.lru_cache(maxsize=4096)
def is_program_file(filename: str) -> bool:
    return not (filename.startswith((HOOK_FOLDER, _STANDARD_LIBRARY, "<frozen")) or "-packages" + os.sep in filename)


def is_own_code(code: CodeType, other_files: Container[str] = ()) -> bool:
    """Whether it is a function that the user wrote and would step through. What a dataclass generates is not."""
    filename = code.co_filename
    is_generated = filename.startswith("<") and not filename.startswith("<ipython-input")
    is_own_file = filename in other_files or (is_program_file(filename) and not is_generated)
    return is_own_file and not is_comprehension(code) and not is_stub(code)


def is_comprehension(code: CodeType) -> bool:
    return code.co_name in ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


@functools.lru_cache(maxsize=4096)
def _ends_search(filename: str) -> str | None:
    if is_program_file(filename):
        return "program"
    return "scheduler" if any(folder in filename for folder in _SCHEDULERS) else None


def calling_line(hook_frames: int = 1) -> str | None:
    """`file:line` of the nearest frame of the program, short of the scheduler that started this task.

    Looking at a frame makes an object of it, so the `hook_frames` that are known to be ours are skipped.
    """
    try:
        frame: FrameType | None = sys._getframe(1 + hook_frames)
    except ValueError:  # A thread that was started on a decorated function.
        return None
    for _ in range(_DEEPEST_SEARCH):
        if frame is None:
            break
        filename = frame.f_code.co_filename
        if ending := _ends_search(filename):
            return f"{filename}:{frame.f_lineno}" if ending == "program" else None
        frame = frame.f_back
    return None
