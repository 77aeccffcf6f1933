"""`into`, and `step`, `next` and `finish` from a line: each ends at a line, or else at a stop point of its call.

A move by lines is a `finish` of the call that a line can end sooner, so both kinds of step share one mechanism.
"""

import gc
from types import CodeType, FrameType

from agent_hook.capture.locations import is_own_code, is_program_file
from agent_hook.control.branch import Branch
from agent_hook.control.stepping import Stepper
from agent_hook.control.stops import Stop

_NEVER_ENTERED = "into: the call ran none of the program's own code"


def has_returned(frame: FrameType) -> bool:
    """The collector tracks a frame object only once it has outlived its function's run."""
    return gc.is_tracked(frame)


class LineStepper(Stepper):
    """It is a `finish` of the call, which a line can end sooner."""

    def __init__(self, move: str, origin: Stop, hold: int, reason: str | None = None) -> None:
        call = origin.frame if move == "into" else origin.frame.parent or origin.frame
        super().__init__("finish", Stop(call, origin.run, "call", origin.name, "before"), hold, reason or move)
        self._move = move
        self._branch = origin.frame.branch
        self._since = origin.frame.ended or 0
        self._body = origin.body
        # No line of a caller can run before the frame that it called has returned.
        self._frames = origin.stack[move == "finish" :]
        self._files = {frame.f_code.co_filename for frame in self._frames}
        self._files |= {origin.body.co_filename} if origin.body else set()
        self._enters_any_code = move == "step" or (move == "into" and origin.body is None)

    @property
    def needs_lines(self) -> bool:
        return self._origin.ended is None if self._move == "into" else not all(map(has_returned, self._frames))

    def watches(self, filename: str) -> bool:
        return filename in self._files or (self._enters_any_code and is_program_file(filename))

    def may_end_in(self, frame: FrameType) -> bool:
        code = frame.f_code
        if self._body is not None and self._move == "into":
            return _place(code) == _place(self._body) and is_own_code(code, self._files)
        return frame in self._frames or (self._enters_any_code and is_own_code(code, self._files))

    def follows(self, stop: Stop) -> bool:
        if self._origin.ended is not None and super().follows(stop):
            return True
        # A run is no wall around its lines, since `with agent_hook.run` begins and ends among them.
        if not (self._origin.is_run or self._origin in stop.frame.lineage()):
            return False
        is_in_its_frames = bool(stop.stack) and stop.stack[0] in self._frames
        return self._move == "into" or is_in_its_frames or stop.frame is self._origin or self._leads_to(stop)

    def _leads_to(self, stop: Stop) -> bool:
        """Whether it is in the stepped thread or task, or in one that this has started since."""
        branch: Branch | None = stop.frame.branch
        while branch is not None and branch is not self._branch and branch.born >= self._since:
            branch = branch.parent
        return branch is self._branch

    def ends_at(self, stop: Stop) -> bool:
        if stop.subject == "line":
            return self.needs_lines and self.may_end_in(stop.stack[0])
        if super().ends_at(stop):
            self.reason = _NEVER_ENTERED if self._move == "into" else self.reason
            return True
        has_left_the_code = self._origin.is_run and not self.needs_lines
        return (self._enters_any_code or has_left_the_code) and stop.phase == "before" and not stop.passive


def steppers_from(stop: Stop, move: str, hold: int) -> list[Stepper]:
    """The first of these that ends, ends the move."""
    if stop.subject == "line" and stop.frame.parent is not None:
        stop.frame.parent.walked_from = stop
    if stop.subject == "line" or move == "into":
        return [LineStepper(move, stop, hold)]
    # From a call that was met while stepping through lines, the way leads back to those lines.
    stop.frame.walked_from = None
    around = (frame.walked_from for frame in stop.frame.lineage() if frame.ended is None)
    walked = next(filter(None, around), None)
    return [Stepper(move, stop, hold), *([LineStepper("next", walked, hold, move)] if walked else [])]


def _place(code: CodeType) -> tuple[str, str]:
    """It stays the same when a function is bound to a tool, or reloaded."""
    return code.co_filename, code.co_qualname
