"""The program's own frames at a hold: which they are, and reading and writing their variables."""

import sys
import traceback
from collections.abc import Mapping, Sequence
from types import FrameType, FunctionType, ModuleType
from typing import Any

from agent_hook.capture.edits import Fields, edit
from agent_hook.capture.locations import is_own_code
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.shapes import is_plain_class, is_plain_data, reader_for
from agent_hook.capture.walk import capture
from agent_hook.control.line_stepping import has_returned
from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT, Json, Path

_MOST_FRAMES = 200
_MOST_CAUSES = 8


def own_frames(innermost: FrameType, *, is_held: bool = False) -> list[FrameType]:
    """From the inside out. A frame that is held at a line counts wherever its file is, and so do others of that."""
    files = [innermost.f_code.co_filename] if is_held else []
    frames = [frame for frame, _ in traceback.walk_stack(innermost)]
    return [frame for frame in frames if (is_held and frame is innermost) or is_own_code(frame.f_code, files)]


class Stack:
    def __init__(self, places: Sequence[tuple[FrameType, int]]) -> None:
        """Each is a frame and its line, from the inside out."""
        self._places = places[:_MOST_FRAMES]
        self.selected = 0

    @classmethod
    def of_frames(cls, frames: Sequence[FrameType]) -> "Stack":
        return cls([(frame, frame.f_lineno) for frame in frames])

    @classmethod
    def of_this_thread(cls) -> "Stack":
        if not (frames := own_frames(sys._getframe())):
            raise Refused("none of the program's own code is on the stack here; `into` or `break line` goes there")
        return cls.of_frames(frames)

    @classmethod
    def of_error(cls, error: BaseException | None) -> "Stack | None":
        """None if it passed through none of the program's code. A framework may have wrapped the one that did."""
        callers = own_frames(sys._getframe())
        for _ in range(_MOST_CAUSES):
            if error is None:
                break
            passed = [each for each in traceback.walk_tb(error.__traceback__) if is_own_code(each[0].f_code)]
            if passed:
                known = {frame for frame, _ in passed}
                return cls([*reversed(passed), *((each, each.f_lineno) for each in callers if each not in known)])
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return None

    @property
    def frame(self) -> FrameType:
        return self._places[self.selected][0]

    @property
    def line(self) -> int:
        return self._places[self.selected][1]

    def move(self, outwards: int) -> None:
        wanted = max(0, min(len(self._places) - 1, self.selected + outwards))
        if outwards and wanted == self.selected:
            raise Refused(f"this is the program's {'outermost' if outwards > 0 else 'innermost'} frame")
        self.selected = wanted

    def values(self) -> dict[str, Json]:
        stack = [
            {"function": safe_text(frame.f_code.co_qualname), "file": safe_text(frame.f_code.co_filename), "line": line}
            for frame, line in self._places
        ]
        return {"stack": stack, "frame": self.selected, "locals": capture_locals(self.frame)}

    def edit(self, path: Path, value: Json) -> None:
        frame, code = self.frame, self.frame.f_code
        if has_returned(frame):
            raise Refused(f"{code.co_name} has already ended; `retry` runs it again, after `set args` or `reload`")
        before = _variables(frame)
        names = Fields(dict.fromkeys((*before, *code.co_varnames, *code.co_cellvars), Any))
        after = edit(dict(before), path, value, names, in_place=True)
        assign(frame, {name: each for name, each in after.items() if each is not before.get(name, ABSENT)})


def capture_locals(frame: FrameType) -> Json:
    return capture(_variables(frame))


def _variables(frame: FrameType) -> dict[str, Any]:
    found = {name: value for name, value in dict(frame.f_locals).items() if str(name).isidentifier()}
    if frame.f_locals is frame.f_globals:
        found = {name: value for name, value in found.items() if not name.startswith("__") and not _is_defined(value)}
    return {name: _opened(value) for name, value in found.items()}


def _is_defined(value: object) -> bool:
    return issubclass(type(value), ModuleType | FunctionType | type)


def _opened(value: Any) -> Any:
    """An object of the program's that holds a client is no record, but as `self` its attributes are what matters."""
    cls: Any = type(value)
    is_closed = is_plain_class(cls) and reader_for(cls) is None and not is_plain_data(value)
    return (is_closed and not isinstance(value, BaseException) and getattr(value, "__dict__", None)) or value


def assign(frame: FrameType, changed: Mapping[str, Any]) -> None:
    variables = frame.f_locals
    for name, value in changed.items():
        variables[name] = value
    if sys.version_info < (3, 13):  # Until then `f_locals` is a copy.
        import ctypes

        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
