"""The compact index: one `Entry` for each row of the timeline, and one `Run` for each run."""

import bisect
import operator
import struct
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agdbg.model.columns import Rare, Tally, Usages
from agdbg.model.trail import Trail
from agdbg.model.trails import Trails
from agent_hook.control.spending import Spending
from agent_hook.findings.observed import Finding
from agent_hook.protocol.events import Tested
from agent_hook.protocol.nesting import outwards

CALL_KINDS = frozenset({"run", "step", "model", "tool", "function"})
NOW = 2**62
"""A moment later than any event."""
seq_of = operator.attrgetter("seq")

_BEGINNING = struct.Struct("=?dq")
"""Whether it is plumbing, the time, and the offset."""
_APART = struct.Struct("=qd")
"""Only where there is either: the branch, and how long the outermost run had waited until then."""
_ENDING = struct.Struct("=qqd?")
"""The seq, the offset, the seconds worked, and whether it was replayed."""
_NO_BRANCH = -(2**63)


class Entry:
    # With one more slot, or seven more bytes of numbers, each entry would take 16 bytes more.
    __slots__ = ("_numbers", "children", "kind", "name", "parent", "rare", "run", "seq", "status", "tokens")

    waited = Rare(0.0)
    waiting_since = Rare(0.0)
    open_holds = Rare(0)
    chunks: "Rare[array[int] | None]" = Rare(None)
    retry_of = Rare["Entry | None"](None)
    changed_by_hand = Rare(False)
    states = Rare["StateRecords | None"](None)
    """Of a subgraph: those of its run's states that are its own."""

    def __init__(
        self, kind: str, name: str, parent: "Entry | None", seq: int, time: float, offset: int, branch: int | None
    ) -> None:
        self.kind = kind
        """One of `CALL_KINDS`, or `enter`, `refusal`, `emit`, `log`, `snapshot`, `idle`, `intervention`, `fault`,
        `unknown`, `finding`, `summary`, `divergence`, `group`."""
        self.name = name
        self.parent = parent
        self.seq = seq
        self.run: Run | None = parent.run if parent else None
        self.children: Sequence[Entry] = ()
        self.status = ""
        """`running` until it ends, then its end's status. Empty for what takes no time."""
        self.tokens: int | None = None
        self.rare: dict[str, Any] | None = None
        root = self
        while root.parent is not None:
            root = root.parent
        is_plain = root is self or (root.rare is None and root.status == "running")
        waited = 0.0 if is_plain else time - root.time - root.worked(time)
        self._numbers = _BEGINNING.pack(False, time, offset)
        if branch is not None or waited:
            self._numbers += _APART.pack(_NO_BRANCH if branch is None else branch, waited)

    def end(self, status: str, seq: int, time: float, offset: int, is_replayed: bool = False) -> float:
        """Returns the seconds that it worked."""
        if self.rare is None and self.status == "running":
            beginning, began = self._numbers, _BEGINNING.unpack_from(self._numbers)[1]
            seconds: float = time - began if time > began else 0.0
        else:
            beginning, seconds = self._without_ending(), self.worked(time)
        self.status, self._numbers = status, beginning + _ENDING.pack(seq, offset, seconds, is_replayed)
        if self.children:
            self.children = tuple(self.children)  # A tuple is half the size of a list.
        return seconds

    def _has_ending(self) -> bool:
        return len(self._numbers) > _BEGINNING.size + _APART.size

    def _without_ending(self) -> bytes:
        return self._numbers[: -_ENDING.size] if self._has_ending() else self._numbers

    def _ending(self) -> tuple[Any, ...]:
        return _ENDING.unpack_from(self._numbers, -_ENDING.size) if self._has_ending() else (None, None, 0.0, False)

    def _apart(self) -> tuple[Any, ...]:
        packed = self._without_ending()[_BEGINNING.size :]
        return _APART.unpack(packed) if packed else (_NO_BRANCH, 0.0)

    @property
    def is_plumbing(self) -> bool:
        """It only carries the work of others, and nothing has happened in it that the user should see."""
        return self._numbers[0] == 1

    @is_plumbing.setter
    def is_plumbing(self, value: bool) -> None:
        self._numbers = bytes([value]) + self._numbers[1:]

    @property
    def is_replayed(self) -> bool:
        return bool(self._ending()[3])

    @property
    def time(self) -> float:
        return float(_BEGINNING.unpack_from(self._numbers)[1])

    @property
    def offset(self) -> int:
        return int(_BEGINNING.unpack_from(self._numbers)[2])

    @property
    def branch(self) -> int | None:
        branch = self._apart()[0]
        return None if branch == _NO_BRANCH else branch

    @property
    def began(self) -> float:
        """Working seconds between its outermost run's start and its own."""
        return max(0.0, self.time - self.root.time - float(self._apart()[1]))

    @property
    def end_seq(self) -> int | None:
        seq: int | None = self._ending()[0]
        return seq

    @property
    def end_offset(self) -> int | None:
        offset: int | None = self._ending()[1]
        return offset

    @property
    def seconds(self) -> float:
        """How long it worked, once ended: the time it spent held or idle is left out."""
        return float(self._ending()[2])

    @property
    def depth(self) -> int:
        depth, outer = 0, self.parent
        while outer is not None:
            depth, outer = depth + 1, outer.parent
        return depth

    @property
    def has_samples(self) -> bool:
        """Whether it is the run that `retry N` makes inside a model call."""
        return self.kind == "run" and self.parent is not None and self.run is not None and self.run.by_hand

    def lineage(self) -> Iterator["Entry"]:
        return outwards(self)

    @property
    def root(self) -> "Entry":
        root = self
        while root.parent is not None:
            root = root.parent
        return root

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

    def append(self, seq: int, offset: int, writer: Entry, by_hand: bool) -> None:
        self.seqs.append(seq)
        self._offsets.append(-offset if by_hand else offset)
        self._writers.append(writer)

    def copy(self) -> "StateRecords":
        other = StateRecords()
        other.seqs, other._offsets, other._writers = self.seqs[:], self._offsets[:], self._writers[:]
        return other

    def __len__(self) -> int:
        return len(self.seqs)

    def __getitem__(self, index: int) -> StateRecord:
        offset = self._offsets[index]
        return StateRecord(self.seqs[index], abs(offset), self._writers[index], offset < 0)


@dataclass(eq=False, slots=True)
class Run:
    number: int
    entry: Entry
    parent: "Run | None"
    thread_id: str | None = None
    test: str | None = None
    by_hand: bool = False
    states: StateRecords = field(default_factory=StateRecords)
    own_states: StateRecords | None = None
    """Once a subgraph has had a state: those that are no subgraph's."""
    is_interleaved: bool = False
    """Its model calls may belong to several conversations: two were under way at once, or a tool made one."""
    state_is: str = ""
    at_work: dict[Entry, None] | None = None
    """Its open calls, once some have run side by side on a state that any of them can change."""
    at_work_during: dict[int, tuple[Entry, ...]] | None = None
    """What `at_work` was at each state."""
    test_outcome: Tested | None = None
    tools: dict[str, ToolUse] = field(default_factory=dict)
    """Like the lists and tallies below, it takes in the runs nested in this one."""
    steps: list[Entry] = field(default_factory=list)
    model_calls: list[Entry] = field(default_factory=list)
    tool_calls: list[Entry] = field(default_factory=list)
    turns: list[Entry] = field(default_factory=list)
    """Of `model_calls`, its own, and only the first of each run that is nested in it."""
    tokens: Tally = field(default_factory=Tally)
    steps_before_new_tool: Tally = field(default_factory=Tally)
    usages: Usages = field(default_factory=Usages)
    spenders: list[Entry] = field(default_factory=list)
    """The call that each of `usages` is of, or was reported in."""
    findings: list[Finding] = field(default_factory=list)
    _spendings: dict[bool, tuple[int, Spending]] | None = None
    last_model_call: Entry | None = None
    latest_call: Entry | None = None
    trails: Trails = field(default_factory=Trails)

    def free_memory(self) -> None:
        """Drops what can be worked out again."""
        self.trails.forget()
        self._spendings = None

    @property
    def state_trail(self) -> Trail:
        return self.trails.followed()[0]

    @property
    def call_trail(self) -> Trail:
        return self.trails.followed()[1]

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def group(self) -> str | None:
        return f"thread {self.thread_id}" if self.thread_id else self.test

    @property
    def has_failed_test(self) -> bool:
        return self.parent is None and self.test_outcome is not None and self.test_outcome.outcome == "failed"

    @property
    def has_calls(self) -> bool:
        return self.latest_call is not None and self.latest_call.kind in ("model", "tool")

    @property
    def trail(self) -> Trail:
        """An agent without states is drawn from its model and tool calls."""
        return self.state_trail if self.state_trail.nodes else self.call_trail

    def lineage(self) -> Iterator["Run"]:
        return outwards(self)

    def count(self, entry: Entry) -> None:
        """A step, a transition, or a model or tool call has begun in this run."""
        run: Run | None = self
        is_turn = True
        while run is not None:
            if entry.kind == "model":
                if is_turn:
                    run.turns.append(entry)
                is_turn = is_turn and not run.model_calls
                run.model_calls.append(entry)
            elif entry.kind == "tool":
                run.tool_calls.append(entry)
                if entry.name not in run.tools:
                    run.tools[entry.name] = ToolUse()
                    run.steps_before_new_tool.add(entry.seq, len(run.steps) - run.steps_before_new_tool.at(NOW))
                run.tools[entry.name].calls += 1
            else:
                run.steps.append(entry)
            run = run.parent

    def spending(self, seq: int = NOW) -> Spending:
        """Of this run and those nested in it, as of `seq`. It goes on from the last answer where it can."""
        wanted = self.usages.sources.count_until(seq)
        # The header's total is kept apart, so that a look at an earlier moment does not have every call priced again.
        kept = self._spendings = self._spendings or {}
        last = kept.get(seq == NOW)
        counted, spending = last if last and last[0] <= wanted else (0, Spending(self.entry.time))
        for model, usage, is_call in self.usages.between(counted, wanted):
            spending.add(model, usage, is_call=is_call)
        kept[seq == NOW] = wanted, spending
        return spending

    def total(self, name: str, seq: int = NOW) -> int:
        """One of this run's lists of entries or tallies, as it stood at `seq`."""
        counted: Tally | list[Entry] = getattr(self, name)
        return counted.at(seq) if isinstance(counted, Tally) else bisect.bisect_right(counted, seq, key=seq_of)

    def has_state_at(self, seq: int) -> bool:
        index = self.state_index(seq)
        return index >= 0 and self.states[index].seq == seq

    def state_index(self, seq: int) -> int:
        """The position in `states` of the snapshot in force at `seq`, or -1."""
        return bisect.bisect_right(self.states.seqs, seq) - 1


def tokens_between(first: tuple[Run, int], second: tuple[Run, int]) -> int:
    """The tokens spent between two moments of one run."""
    (run, start), (other, end) = first, second
    return run.total("tokens", end) - run.total("tokens", start) if run is other else 0
