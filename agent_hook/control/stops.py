"""Where a branch of the agent is when it reaches a stop point."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from agent_hook.control.branch import Branch
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import ABSENT, Json

if TYPE_CHECKING:
    from agent_hook.findings.observed import Finding

Kind = Literal["run", "step", "model", "tool", "function"]
Phase = Literal["before", "after", "error", "at"]
Mode = Literal["blocking", "awaiting", "elsewhere"]
"""How a branch waits at a hold. `elsewhere` is for one that does not wait on that hold alone."""


class Frame(Struct, eq=False):
    """A run, a call, or a moment such as `enter`."""

    parent: "Frame | None"
    branch: Branch
    started: int = 0
    ended: int | None = None
    is_run: bool = False
    aborted: bool = False
    """Set on a run's frame."""
    is_machine: bool = False
    """The run of a library's state machine, which lies beside the calls that trigger it."""
    retries: int = 0
    """How often a breakpoint has run this call again."""
    walked_from: "Stop | None" = None
    """The latest line of its own code, while the user is stepping through that."""

    def lineage(self) -> Iterator["Frame"]:
        return outwards(self)

    @property
    def side_branch(self) -> int | None:
        """Its branch's id, when that is not its parent's."""
        return None if self.parent is None or self.branch is self.parent.branch else self.branch.id

    @property
    def outer_side_branch(self) -> int | None:
        """The id of the branch that started its own, when its parent is on neither."""
        if self.parent is None or (outer := self.branch.parent) is None or self.parent.branch in (self.branch, outer):
            return None
        return outer.id

    @property
    def aborted_run(self) -> "Frame | None":
        frame: Frame | None = self
        while frame is not None and not frame.aborted:
            frame = frame.parent
        return frame

    @property
    def machine(self) -> "Frame | None":
        return next((frame for frame in self.lineage() if frame.is_machine), None)

    @property
    def root(self) -> "Frame":
        frame = self
        while frame.parent is not None:
            frame = frame.parent
        return frame


@dataclass(slots=True)
class Stop:
    frame: Frame
    run: int
    subject: str
    name: str
    phase: Phase
    scope: Callable[[], Mapping[str, Json]] = dict
    other_names: Sequence[str] = ()
    """What else a breakpoint may call it: the states that a transition enters beside its target."""
    passive: bool = False
    """Only breakpoints and `finish` hold here: the end of a run, or the leaving of a state."""
    error_types: tuple[str, ...] = ()
    """The exception's classes, at the first stop point it passes."""
    findings: "Sequence[Finding] | None" = ()
    """Those going on in the run, while a breakpoint wants them. None when they cannot be known."""
    state: Json = ABSENT
    previous_state: Json = ABSENT
    outer: Sequence["Stop"] = ()
    """The same moment in each run around this one, whose budgets and watches go on applying."""
    stack: Sequence[FrameType] = ()
    """At a line: the program's own frames, from the inside out."""
    body: CodeType | None = None
    """The function that `into` is to enter, where one is known."""

    @property
    def run_frame(self) -> Frame:
        return next((frame for frame in self.frame.lineage() if frame.started == self.run and frame.is_run), self.frame)
