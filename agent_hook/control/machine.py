"""Holds, the pause, steppers and breakpoints as a state machine. It takes no locks and never waits."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from agent_hook.control import tally
from agent_hook.control.breakpoints import Breakpoint, parse_breakpoint, parse_new_breakpoint
from agent_hook.control.line_stepping import LineStepper, steppers_from
from agent_hook.control.stepping import Stepper
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.then import EDITS, Then, combined
from agent_hook.control.undecidable import Undecidable
from agent_hook.errors import Refused
from agent_hook.protocol.commands import BreakpointStatus, Status
from agent_hook.protocol.events import Hold

WORDS = ("continue", "step", "next", "finish", "abort", "set args", "set result", "set state", "return", "raise",
         "retry", "send", "say", "take", "live", "into", "locals", "set locals", "py")  # fmt: skip
_GONE_HOLDS_REMEMBERED = 256


@dataclass
class Decision:
    """Why a branch may not pass."""

    reason: str
    aborts: Frame | None = None
    """The run to abort, instead of holding."""
    stepped_from: int | None = None
    commands: Sequence[Then] = ()
    """What the breakpoints do there by themselves."""

    @property
    def waits(self) -> bool:
        """Whether the hold is left for the user once its commands have run."""
        return all(command.word in EDITS for command in self.commands)


@dataclass
class OpenHold:
    hold: Hold
    stop: Stop
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Why each word that does not apply here does not."""
    is_hidden: bool = False
    """Its breakpoint's commands are at work, so it is not the user's yet."""


class Control:
    def __init__(self) -> None:
        self.holds: dict[int, OpenHold] = {}
        self.breakpoints: dict[int, Breakpoint] = {}
        self.next_breakpoint_id = 1
        self.paused = False
        self.steppers: list[Stepper] = []
        self.has_aborted = False
        """Until it has, a call need not look for an aborted run around it."""
        self._hold_ids = itertools.count(1)
        self._gone: dict[int, str] = {}

    def is_armed(self) -> bool:
        return bool(self.breakpoints or self.paused or self.steppers)

    @property
    def user_breakpoints(self) -> list[Breakpoint]:
        return [armed for armed in list(self.breakpoints.values()) if not armed.is_default]

    @property
    def is_armed_by_user(self) -> bool:
        return self.is_stepping or bool(self.user_breakpoints)

    @property
    def only_aborts(self) -> bool:
        """Whether all that the user armed is `then abort`, so that nobody is expected to attend a hold."""
        armed = self.user_breakpoints
        return bool(armed) and not self.is_stepping and all(each.aborts for each in armed)

    @property
    def is_stepping(self) -> bool:
        return self.paused or bool(self.steppers)

    @property
    def needs_lines(self) -> bool:
        return self.has_breakpoint("line") or any(isinstance(each, LineStepper) for each in self.steppers)

    def may_stop_at(self, subject: str, names: Sequence[str]) -> bool:
        """False where `arrive` would have nothing to do but look for an abort."""
        for armed in list(self.breakpoints.values()):
            if armed.may_fire_at(subject, names):
                return True
        return self.is_stepping

    def has_breakpoint(self, kind: str) -> bool:
        return any(armed.kind == kind for armed in list(self.breakpoints.values()))

    def arrive(self, stop: Stop) -> Decision | None:
        """None lets the branch pass."""
        # A branch that outlives both its aborted run and the exception is a shared worker, now serving other runs.
        aborted, branch = stop.frame.aborted_run, stop.frame.branch
        if aborted is not None and not (aborted.ended is not None and branch.has_met_abort):
            branch.has_met_abort |= stop.phase in ("before", "at")
            return Decision("the run was aborted", aborted) if stop.phase in ("before", "at") else None
        self.steppers = [stepper for stepper in self.steppers if not stepper.is_stale]
        following = [stepper for stepper in self.steppers if stepper.follows(stop)]
        asked = next((stepper.reason for stepper in following if stepper.ends_at(stop)), None)
        if self.paused and not following and not stop.passive:
            asked = "paused"
        decision = self._fire_breakpoints(stop, must_hold=asked is not None) or (Decision(asked) if asked else None)
        if decision is not None and following and decision.waits:
            decision.stepped_from = following[-1].hold
            moves = {stepper.hold for stepper in following}
            self.steppers = [stepper for stepper in self.steppers if stepper.hold not in moves]
        return decision

    def _fire_breakpoints(self, stop: Stop, *, must_hold: bool) -> Decision | None:
        reasons: dict[str, None] = {}
        scripts: list[list[Then]] = []
        aborts = None
        for armed in self.breakpoints.values():
            before, commands = len(reasons), () if armed.aborts else armed.commands
            for each in (stop, *stop.outer) if armed.kind in ("if", "watch") else (stop,):
                try:
                    if armed.fires(each):
                        reasons[f"breakpoint {armed.id}{armed.detail and ': '}{armed.detail}"] = None
                        aborts = each.run_frame if armed.aborts else aborts
                except Undecidable as why:
                    reasons[f"breakpoint {armed.id} cannot be decided: {why}"] = None
                    aborts, commands = each.run_frame if armed.aborts else aborts, ()
            if len(reasons) > before:
                armed.hits += 1
                tally.note(("fired", armed.id))
                scripts += [[replace(command, breakpoint=armed.id) for command in commands]] if commands else []
                must_hold |= not commands
        if not reasons:
            return None
        return Decision("; ".join(reasons), aborts, commands=combined(scripts, must_hold=must_hold))

    def open(self, hold: Hold, stop: Stop, refusals: Mapping[str, str]) -> None:
        hold.id = next(self._hold_ids)
        hold.allows = [word for word in WORDS if word not in refusals]
        self.holds[hold.id] = OpenHold(hold, stop, refusals)

    def require(self, hold_id: int, word: str | None = None) -> OpenHold:
        """The open hold, if it allows `word`."""
        if hold_id not in self.holds:
            how = self._gone.get(hold_id)
            raise Refused(f"hold {hold_id} has gone ({how})" if how else f"there is no hold {hold_id}")
        held = self.holds[hold_id]
        if word is not None and word in held.refusals:
            raise Refused(f"cannot {word} here: {held.refusals[word]}")
        return held

    def close(self, hold_id: int, how: str) -> OpenHold:
        """Ends a hold. It succeeds once for each, so whoever calls it owns the branch's next move."""
        held = self.require(hold_id, how)
        del self.holds[hold_id]
        self._gone[hold_id] = how if how in ("withdrawn", "timeout") else f"ended by {how}"
        if len(self._gone) > _GONE_HOLDS_REMEMBERED:
            del self._gone[next(iter(self._gone))]
        if held.is_hidden:  # A breakpoint's own commands neither end a pause nor start a step.
            return held
        if how in ("continue", "detach", "abort"):
            self.paused &= how != "continue"
            for frame in held.stop.frame.lineage():
                frame.walked_from = None
        elif how in ("step", "next", "finish", "into"):
            self.steppers += steppers_from(held.stop, how, hold_id)
        elif how == "retry" and held.stop.phase == "after":  # The user wants to see the second result too.
            before = Stop(held.stop.frame, held.stop.run, held.stop.subject, held.stop.name, "before")
            self.steppers.append(Stepper("finish", before, hold_id, reason="retry"))
        return held

    def continuable(self) -> list[int]:
        return [key for key, held in self.holds.items() if "continue" not in held.refusals and not held.is_hidden]

    def abort(self, frame: Frame) -> list[int]:
        """Marks a run, and returns the holds in it, which the caller ends."""
        self.has_aborted = frame.aborted = True
        inside = {
            hold_id: held.stop.frame for hold_id, held in self.holds.items() if frame in held.stop.frame.lineage()
        }
        for held_frame in inside.values():
            held_frame.branch.has_met_abort = True
        return [hold_id for hold_id in inside if "abort" not in self.holds[hold_id].refusals]

    def clear(self) -> None:
        self.breakpoints.clear()
        self.steppers.clear()
        self.paused = False

    def add_breakpoint(self, spec: str, run: Frame | None = None) -> Breakpoint:
        added = replace(parse_new_breakpoint(spec), run=run)
        for existing in (each for each in self.breakpoints.values() if each.run is run):
            if existing.is_default and added.spec == "interrupt":
                existing.spec = added.spec
            if existing.spec == added.spec or (added.is_default and existing.spec == "interrupt"):
                return existing
        added.id = self.next_breakpoint_id
        self.next_breakpoint_id += 1
        self.breakpoints[added.id] = added
        return added

    def delete_breakpoint(self, breakpoint_id: int | None) -> None:
        if breakpoint_id is None:
            self.breakpoints.clear()
        elif self.breakpoints.pop(breakpoint_id, None) is None:
            known = ", ".join(map(str, self.breakpoints)) or "none"
            raise Refused(f"there is no breakpoint {breakpoint_id} (armed: {known})")

    def adopt_breakpoints(self, specs: Mapping[int, str], next_id: int) -> None:
        """Makes the shared breakpoints exactly `specs`, keeping the counts of those that stay."""
        kept = self.breakpoints
        shared = {key: kept.get(key) or parse_breakpoint(spec) for key, spec in specs.items()}
        for key, armed in shared.items():
            armed.id, armed.spec = key, specs[key]
        self.breakpoints = dict(sorted(({key: each for key, each in kept.items() if each.run} | shared).items()))
        self.next_breakpoint_id = next_id

    def forget_run(self, run: int) -> None:
        for armed in self.breakpoints.values():
            armed.forget_run(run)

    def status(self) -> Status:
        return Status(
            holds=[held.hold for held in self.holds.values() if not held.is_hidden],
            breakpoints=[
                BreakpointStatus(each.id, each.spec, each.hits, each.run.started if each.run else None)
                for each in self.breakpoints.values()
            ],
            paused=self.paused,
        )
