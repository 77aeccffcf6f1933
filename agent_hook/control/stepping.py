"""`step`, `next` and `finish`: which stop points belong to the stepped branch, and which one ends the move."""

from agent_hook.control.branch import Branch
from agent_hook.control.stops import Frame, Stop


class Stepper:
    def __init__(self, how: str, origin: Stop, hold: int, reason: str | None = None) -> None:
        self.how = how
        self.reason = reason or how
        self.hold = hold
        self._origin = origin.frame
        self._branch = origin.frame.branch
        if how == "finish" and not (origin.phase == "before" and origin.subject != "state"):
            self._origin = origin.frame.parent or origin.frame

    @property
    def is_stale(self) -> bool:
        return self._origin.root.ended is not None and not self._branch.is_alive()

    def follows(self, stop: Stop) -> bool:
        enclosing = set(self._origin.lineage())
        lineage = list(stop.frame.lineage())
        if self._origin in lineage or self._follows_machine(stop.frame):
            return True
        ended = self._origin.ended
        if ended is None:
            return False
        fresh = [frame for frame in lineage if frame not in enclosing]
        if not fresh:
            return True
        outermost = fresh[-1]
        if outermost.parent is None:  # Another run: the next one of a script, but not a server's next request.
            return outermost.branch is self._branch
        return outermost.started > ended and self._continues_in(outermost, ended)

    def _follows_machine(self, frame: Frame) -> bool:
        """Into and out of the machines that this branch triggers, and on to a machine's next transition in any."""
        here, there, has_ended = self._origin.machine, frame.machine, self._origin.ended is not None
        if here is there:
            return here is not None and has_ended and frame.parent is here
        return frame.branch is self._branch and (has_ended or self.how == "step")

    def _continues_in(self, frame: Frame, since: int) -> bool:
        """Control stays in a branch while it lives, then passes to its parent and to what that starts later."""
        starter: Branch | None = frame.branch
        while starter is not None and starter.born >= since:
            starter = starter.parent
        followed: Branch | None = self._origin.branch
        while followed is not None and followed is not starter and not followed.is_alive():
            followed = followed.parent
        return followed is starter

    def ends_at(self, stop: Stop) -> bool:
        """For a stop that it follows."""
        if self.how == "finish" and self._origin.ended is None:
            return stop.frame is self._origin and stop.phase in ("after", "error")
        if stop.passive or stop.phase in ("after", "error"):
            return False
        return self.how == "step" or self._origin not in stop.frame.lineage()
