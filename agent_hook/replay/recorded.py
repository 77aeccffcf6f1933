"""One of the things that a replay must meet again."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from agent_hook.protocol import events
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.replay.format_1 import upgraded


@dataclass(eq=False)
class Crowd:
    """Calls that overlap, or are linked by others that do. A list for each call would grow with their square."""

    members: list["Recorded"] = field(default_factory=list)
    cancelled: list["Recorded"] = field(default_factory=list)


@dataclass(eq=False)
class Recorded:
    """A run, step, model call, tool call, `enter` or idle wait."""

    seq: int
    kind: str
    name: str
    time: float = 0.0
    args: Json = None
    parent: "Recorded | None" = None
    start: events.Start | None = None
    end: events.End | None = None
    """Of its last attempt, if the user retried it."""
    late_chunks: list[Json] = field(default_factory=list)
    """For a model call: what its stream went on to send after the reply was whole."""
    released: events.Released | None = None
    children: list["Recorded"] = field(default_factory=list)
    interventions: list[tuple[str, events.Intervention]] = field(default_factory=list)
    """Each with the phase of the hold at which it was made."""
    refusals: list[events.Refusal] = field(default_factory=list)
    """For a machine at rest: what the user sent, and its guards turned down."""
    snapshots: list[events.Snapshot] = field(default_factory=list)
    """For a run."""
    graph: events.Graph | None = None
    branch: int | None = None
    """Its thread or task, where that is not its parent's."""
    is_on_side_branch: bool = False
    may_lack_main_branch: bool = False
    """For an implicit run with threads or tasks. Its own branch is whichever made the first call: perhaps a worker."""
    lull: float = 0.0
    """The seconds that the program took to get to it from the call before, such as for a backoff."""
    begun_before_end: list["Recorded"] = field(default_factory=list)
    """For a model or tool call: those of any run that had begun by its end, less what earlier calls list."""
    crowd: "Crowd | None" = None
    """None if no other call of its outermost run was under way beside it."""
    open_until: float = 0
    """The `seq` up to which a call that begins is beside it."""
    has_peers: bool = False
    placed: dict[int, list["Recorded"]] = field(default_factory=dict)
    """Its children, by the place of their thread."""
    ended_calls: list["Recorded"] = field(default_factory=list)
    """For an outermost run: the model and tool calls in it, as they ended."""
    ended_among_neighbours: list["Recorded"] = field(default_factory=list)
    """The same, with the runs themselves, in one list that runs which overlap share."""
    has_neighbours: bool = False
    """For an outermost run: whether a step or call of another was under way beside one of its own."""
    busy_since: float = 0.0
    """For an outermost run: its start, or that of the runs that it followed at once."""
    changes: list[tuple["Recorded", events.Snapshot, bool]] = field(default_factory=list)
    """For a model or tool call: a run around it, a snapshot of that, and whether the change was surely its own."""
    resolve: Callable[[Json], Json] = lambda value: value
    """Fills in the references to its recording's values."""
    is_pooled: bool = False
    """A worker process's task, which may now go to any of them."""
    held_seconds: float = 0.0
    is_streamed: bool = False
    is_met: bool = False
    is_done: bool = False

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def is_observed(self) -> bool:
        return self.start is not None and self.start.is_observed

    @property
    def is_implicit(self) -> bool:
        return self.start is not None and self.start.is_implicit

    @property
    def is_by_hand(self) -> bool:
        """It is, or is in, a call that the user made."""
        return any(each.start is not None and each.start.by_hand for each in self.lineage())

    @property
    def changed_arguments(self) -> Json:
        """The `changes` that a replay can make again, with their `types`, or else only their `places`."""
        return ((self.end and self.resolve(self.end.answer)) or {}).get("arguments", {})

    @property
    def place(self) -> int:
        return self.start.place if self.start else 0

    def is_beside(self, other: "Recorded") -> bool:
        earlier, later = (self, other) if self.seq < other.seq else (other, self)
        is_in_crowd = self.crowd is not None and self.crowd is other.crowd
        return is_in_crowd and later.seq < earlier.open_until and earlier not in later.lineage()

    @property
    def overlaps(self) -> list["Recorded"]:
        return list(filter(self.is_beside, self.crowd.members if self.crowd else ()))

    @property
    def has_calls_beside(self) -> bool:
        return any(each.crowd for each in self.lineage())

    @property
    def was_cancelled(self) -> bool:
        return self.end is not None and self.end.status == "cancelled"

    @property
    def footprint(self) -> Json:
        return (self.end and self.resolve(self.end.footprint)) or {}

    @property
    def answer(self) -> Json:
        """What was kept beside its result."""
        kept = upgraded((self.end and self.resolve(self.end.answer)) or {}, self.end and self.resolve(self.end.result))
        return kept | {"late_chunks": [*map(self.resolve, self.late_chunks)]} if self.late_chunks else kept

    def state_at(self, seq: float) -> Json:
        """Of a run."""
        count = bisect.bisect_right(self.snapshots, seq, key=lambda snapshot: snapshot.seq)
        return self.resolve(self.snapshots[count - 1].state) if count else ABSENT

    @property
    def end_seq(self) -> float:
        if self.kind == "enter":
            return self.seq
        last = self.end or self.released
        return last.seq if last else float("inf")

    def lineage(self) -> Iterator["Recorded"]:
        return outwards(self)

    @property
    def run(self) -> "Recorded":
        return next(node for node in self.lineage() if node.kind == "run")

    @property
    def is_concurrent(self) -> bool:
        """Whether other threads or tasks of its run may have been at work beside it."""
        return any(each.crowd or (each.is_on_side_branch and each.kind != "run") for each in self.lineage())

    @property
    def peers(self) -> list["Recorded"]:
        """For a step: those of its name that worked beside it. They may have taken their work from one queue."""
        return [each for each in self.overlaps if each.role == self.role] if self.has_peers else []

    @property
    def role(self) -> tuple[str, "Recorded | None"]:
        return self.title, self.parent

    @property
    def outermost(self) -> "Recorded":
        return [*self.lineage()][-1]

    def isolate(self) -> None:
        """For a run that is replayed without the others."""
        outermost = self.outermost
        outermost.ended_calls = [each for each in outermost.ended_calls if self in each.lineage()]
        outermost.ended_among_neighbours, outermost.has_neighbours = [], False
        for call in outermost.ended_calls:
            call.begun_before_end = [each for each in call.begun_before_end if self in each.lineage()]

    def descendants(self) -> Iterator["Recorded"]:
        pending = self.children[::-1]
        while pending:
            yield (node := pending.pop())
            pending += node.children[::-1]
