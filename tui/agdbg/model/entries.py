"""The compact index: one `Entry` for each row of the timeline, and one `Run` for each run."""

import bisect
import pickle
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from agdbg.model.columns import Column, Rare, Table, Tally, Usages
from agdbg.model.trail import Trail
from agent_hook.control.spending import Spending
from agent_hook.findings.observed import Finding
from agent_hook.protocol.events import Usage
from agent_hook.protocol.nesting import outwards

CALL_KINDS = frozenset({"run", "step", "model", "tool", "function"})
_LATE_UPDATES_SEARCHED = 64
NOW = 2**62
"""A moment later than any event."""


class Entry:
    __slots__ = ("children", "columns", "kind", "name", "parent", "previous", "row", "run", "status")

    seq = Column[int]("q")
    time = Column[float]("d")
    offset = Column[int]("q")
    branch = Column[int | None]("q", is_optional=True)
    depth = Column[int]("i")
    end_seq = Column[int | None]("q", is_optional=True)
    end_offset = Column[int | None]("q", is_optional=True)
    seconds = Column[float]("d")
    """How long it worked, once ended: the time it spent held or idle is left out."""
    began = Column[float]("d")
    """Working seconds between its outermost run's start and its own."""
    tokens = Column[int | None]("q", is_optional=True)
    waited = Rare(0.0)
    waiting_since = Rare(0.0)
    open_holds = Rare(0)
    chunks: "Rare[array[int] | None]" = Rare(None)
    retry_of = Rare["Entry | None"](None)
    changed_by_hand = Rare(False)
    is_replayed = Rare(False)

    def __init__(self, table: Table, kind: str, name: str, parent: "Entry | None") -> None:
        self.columns, self.row = table.columns, table.add_row()
        self.kind = kind
        """One of `CALL_KINDS`, or `enter`, `refusal`, `emit`, `log`, `snapshot`, `idle`, `intervention`, `fault`,
        `unknown`, `finding`, `summary`, `divergence`."""
        self.name = name
        self.parent = parent
        self.run: Run | None = parent.run if parent else None
        self.children: Sequence[Entry] = ()
        self.status = ""
        """`running` until it ends, then its end's status. Empty for what takes no time."""
        self.previous: Entry | None = None
        """For a model call, the one before it in its run."""

    def lineage(self) -> Iterator["Entry"]:
        return outwards(self)

    @property
    def root(self) -> "Entry":
        root = self
        while root.parent is not None:
            root = root.parent
        return root

    def inside(self, trail: Trail) -> int | None:
        """The open visit of that trail around this entry."""
        return next((outer.seq for outer in self.lineage() if trail.is_open(outer.seq)), None)

    def worked(self, now: float) -> float:
        if self.status != "running":
            return self.seconds
        return max(0.0, (self.waiting_since if self.open_holds else now) - self.time - self.waited)


@dataclass(slots=True)
class ToolUse:
    calls: int = 0
    failures: int = 0
    """Raised or returned."""
    seconds: float = 0.0
    """Of the calls that have ended."""


@dataclass(frozen=True, slots=True)
class StateRecord:
    seq: int
    offset: int
    writer: Entry
    by_hand: bool = False


class StateRecords:
    __slots__ = ("_offsets", "_writers", "seqs")

    def __init__(self) -> None:
        self.seqs = array("q")
        self._offsets = array("q")
        """Negative for a change made by hand."""
        self._writers: list[Entry] = []

    def append(self, record: StateRecord) -> None:
        self.seqs.append(record.seq)
        self._offsets.append(-record.offset if record.by_hand else record.offset)
        self._writers.append(record.writer)

    def __len__(self) -> int:
        return len(self.seqs)

    def __getitem__(self, index: int) -> StateRecord:
        offset = self._offsets[index]
        return StateRecord(self.seqs[index], abs(offset), self._writers[index], offset < 0)


@dataclass(slots=True)
class _Course:
    """How a run went: the bulk of it that refers to no entry, and so can be packed away."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    usages: Usages = field(default_factory=Usages)
    state_trail: Trail = field(default_factory=Trail)
    call_trail: Trail = field(default_factory=Trail)


@dataclass(eq=False, slots=True)
class Run:
    number: int
    entry: Entry
    parent: "Run | None"
    thread_id: str | None = None
    test: str | None = None
    by_hand: bool = False
    states: StateRecords = field(default_factory=StateRecords)
    tools: dict[str, ToolUse] = field(default_factory=dict)
    """Like the tallies and `model_calls`, it takes in the runs nested in this one."""
    model_calls: list[Entry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    _spendings: dict[bool, tuple[int, Spending]] | None = None
    last_model_call: Entry | None = None
    latest_call: Entry | None = None
    _kept: _Course | bytes = field(default_factory=_Course)

    def pack(self) -> None:
        """To a tenth of the size, until it is next looked at. A server makes runs by the thousand."""
        if isinstance(self._kept, _Course):
            self._kept, self._spendings = zlib.compress(pickle.dumps(self._kept), 1), None

    @property
    def _course(self) -> _Course:
        if isinstance(self._kept, bytes):
            self._kept = cast(_Course, pickle.loads(zlib.decompress(self._kept)))  # Only ever what `pack` made.
        return self._kept

    @property
    def state_trail(self) -> Trail:
        return self._course.state_trail

    @property
    def call_trail(self) -> Trail:
        return self._course.call_trail

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def group(self) -> str | None:
        return f"thread {self.thread_id}" if self.thread_id else self.test

    @property
    def has_calls(self) -> bool:
        return self.latest_call is not None and self.latest_call.kind in ("model", "tool")

    @property
    def trail(self) -> Trail:
        """An agent without states is drawn from its model and tool calls."""
        return self.state_trail if self.state_trail.nodes else self.call_trail

    def lineage(self) -> Iterator["Run"]:
        return outwards(self)

    def count(self, name: str, seq: int, amount: int = 1) -> None:
        for run in self.lineage():
            tallies = run._course.tallies
            (tallies.get(name) or tallies.setdefault(name, Tally())).add(seq, amount)

    def note_start(self, entry: Entry) -> None:
        if entry.kind in ("step", "enter"):
            self.count("steps", entry.seq)
        elif entry.kind in ("model", "tool"):
            self.count(f"{entry.kind}_calls", entry.seq)
            for run in self.lineage():
                if entry.kind == "model":
                    run.model_calls.append(entry)
                    continue
                if entry.name not in run.tools:
                    run.tools[entry.name] = ToolUse()
                    run._mark_new_tool(entry.seq)
                run.tools[entry.name].calls += 1

    def follow_trails(self, entry: Entry, sources: list[str] | None, branch: int | None) -> None:
        """Moves the run through its diagram, as far as this call does."""
        trail, kind, name = self.state_trail, entry.kind, entry.name
        if entry.retry_of is not None and kind == "step":
            sources = []
        if trail.chart.kind != "statechart" and (kind == "step" or trail.find(kind, name) is not None):
            trail.start(entry.seq, "state" if kind == "step" else kind, name, entry.inside(trail), sources, branch)
        elif kind in ("model", "tool"):
            trail.note_call(kind, name)
        if kind in ("model", "tool") and not trail.nodes:
            self.call_trail.start(entry.seq, kind, name, entry.inside(self.call_trail), branch=branch)

    def spend(self, seq: int, model: str, usage: Usage | None, is_call: bool) -> None:
        self._course.usages.add(seq, model, usage, is_call)

    def spending(self, seq: int = NOW) -> Spending:
        """Of this run and those nested in it, as of `seq`. It goes on from the last answer where it can."""
        wanted = self._course.usages.sources.count_until(seq)
        # The header's total is kept apart, so that a look at an earlier moment does not have every call priced again.
        kept = self._spendings = self._spendings or {}
        last = kept.get(seq == NOW)
        counted, spending = last if last and last[0] <= wanted else (0, Spending(self.entry.time))
        for model, usage, is_call in self._course.usages.between(counted, wanted):
            spending.add(model, usage, is_call=is_call)
        kept[seq == NOW] = wanted, spending
        return spending

    def _mark_new_tool(self, seq: int) -> None:
        before = self._course.tallies.setdefault("steps_before_new_tool", Tally())
        before.add(seq, self.total("steps") - before.at(NOW))

    def total(self, name: str, seq: int = NOW) -> int:
        return self._course.tallies[name].at(seq) if name in self._course.tallies else 0

    def has_state_at(self, seq: int) -> bool:
        index = self.state_index(seq)
        return index >= 0 and self.states[index].seq == seq

    def change_around(self, entry: Entry | None, seq: int) -> tuple[int, int]:
        """The two moments to compare for an entry: its start and end if it changed the state, else the last change."""
        index = self.state_index(seq)
        if entry is not None and entry.kind in CALL_KINDS and seq == entry.seq:
            last = self.state_index(entry.end_seq or NOW)
            # A graph applies a step's update only once the step, and those beside it, have ended.
            for late in range(last + 1, min(last + _LATE_UPDATES_SEARCHED, len(self.states))):
                if self.states[late].writer is entry:
                    return self.states[late - 1].seq if late else 0, self.states[late].seq
            if last > index:
                return seq, self.states[last].seq
        return self.states[index - 1].seq if index > 0 else 0, self.states[index].seq if index >= 0 else seq

    def state_index(self, seq: int) -> int:
        """The position in `states` of the snapshot in force at `seq`, or -1."""
        return bisect.bisect_right(self.states.seqs, seq) - 1


def tokens_between(first: tuple[Run, int], second: tuple[Run, int]) -> int:
    """The tokens spent between two moments of one run."""
    (run, start), (other, end) = first, second
    return run.total("tokens", end) - run.total("tokens", start) if run is other else 0
