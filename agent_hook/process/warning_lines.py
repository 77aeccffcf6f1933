"""Makes a warning name the line that it would name without the hook.

`stacklevel` counts frames, and every wrapper of the hook adds some. A warning that lands on one of those is shown at
the wrong line, or not at all: Python shows a `DeprecationWarning` only when it points at `__main__`.
"""

import functools
import itertools
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from agent_hook.capture.locations import is_hook_file, is_program_file


@functools.cache
def install() -> None:
    original = warnings.warn

    @functools.wraps(original, assigned=("__name__", "__qualname__", "__doc__"))
    def warn(message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **options: Any) -> None:
        __tracebackhide__ = True
        level = _level_past_hook(sys._getframe().f_back, stacklevel, options.pop("skip_file_prefixes", ()))
        original(message, category, level + 1, *args, **options)

    warn.__module__ = "warnings"  # Pickle finds a function by its module and name.
    warnings.warn = warn


def _level_past_hook(warner: FrameType | None, level: int, skipped_files: tuple[str, ...]) -> int:
    level = max(level, 2 if skipped_files else 1)
    if warner is None or level == 1:
        return level
    callers = list(_callers(warner))
    counted = [(at, frame) for at, frame in enumerate(callers, 2) if not _file(frame).startswith(skipped_files)]
    if len(counted) >= level - 1 and not is_program_file(_file(warner)):
        # A library may have worked the level out from the stack, as that of the first frame that is not its own.
        at, named = counted[level - 2]
        passed = [warner, *callers[: at - 2]]
        if is_program_file(_file(named)):
            return at
        if _is_ours(named) and not any(_is_ours(frame) or is_program_file(_file(frame)) for frame in passed):
            own = {_package(frame) for frame in passed}
            outside = (at for at, frame in counted[level - 2 :] if not _is_ours(frame) and _package(frame) not in own)
            return next(outside, len(callers) + 2)
    without_ours = (at for at, frame in counted if not _is_ours(frame))
    return next(itertools.islice(without_ours, level - 2, None), len(callers) + 2)


def _callers(frame: FrameType) -> Iterator[FrameType]:
    """Python does not count the frames of its import machinery."""
    while frame.f_back is not None:
        frame = frame.f_back
        if not ("importlib" in _file(frame) and "_bootstrap" in _file(frame)):
            yield frame


def _file(frame: FrameType) -> str:
    return frame.f_code.co_filename


def _is_ours(frame: FrameType) -> bool:
    return is_hook_file(_file(frame))


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
