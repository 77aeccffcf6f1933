"""The compact index: one `Entry` for each row of the timeline, and one `Run` for each run."""

import bisect
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agdbg.model.trail import Trail
from agent_hook.findings.observed import Finding
from agent_hook.protocol.events import Usage
from agent_hook.spending import Spending

CALL_KINDS = frozenset({"run", "step", "model", "tool", "function"})
_LATE_UPDATES_SEARCHED = 64
NOW = 2**62
"""A moment later than any event."""


@dataclass(eq=False, slots=True)
class Entry:
    seq: int
    kind: str
    """One of `CALL_KINDS`, or `enter`, `refusal`, `emit`, `log`, `snapshot`, `idle`, `intervention`, `fault`,
    `unknown`, `finding`, `summary`, `divergence`."""
    name: str
    time: float
    offset: int
    parent: "Entry | None" = None
    run: "Run | None" = None
    branch: int | None = None
    depth: int = 0
    children: Sequence["Entry"] = ()
    status: str = ""
    """`running` until it ends, then its end's status. Empty for what takes no time."""
    end_seq: int | None = None
    end_offset: int | None = None
    seconds: float = 0.0
    """How long it worked, once ended: the time it spent held or idle is left out."""
    began: float = 0.0
    """Working seconds between its outermost run's start and its own."""
    waited: float = 0.0
    waiting_since: float = 0.0
    open_holds: int = 0
    tokens: int | None = None
    chunks: list[int] | None = None
    previous: "Entry | None" = None
    """For a model call, the one before it in its run."""
    retry_of: "Entry | None" = None
    changed_by_hand: bool = False
    is_replayed: bool = False

    def lineage(self) -> Iterator["Entry"]:
        entry: Entry | None = self
        while entry is not None:
            yield entry
            entry = entry.parent

    @property
    def root(self) -> "Entry":
        *_, root = self.lineage()
        return root

    def worked(self, now: float) -> float:
        if self.status != "running":
            return self.seconds
        return max(0.0, (self.waiting_since if self.open_holds else now) - self.time - self.waited)


class Tally:
    """A total that can be read as it stood at any moment."""

    __slots__ = ("_seqs", "_totals")

    def __init__(self) -> None:
        self._seqs = array("q")
        self._totals = array("q")

    def add(self, seq: int, amount: int = 1) -> None:
        self._totals.append(self.at(NOW) + amount)
        self._seqs.append(seq)

    def at(self, seq: int) -> int:
        count = bisect.bisect_right(self._seqs, seq)
        return self._totals[count - 1] if count else 0


@dataclass(frozen=True, slots=True)
class StateRecord:
    seq: int
    offset: int
    writer: Entry
    by_hand: bool = False


@dataclass(eq=False)
class Run:
    number: int
    entry: Entry
    parent: "Run | None"
    thread_id: str | None = None
    test: str | None = None
    by_hand: bool = False
    states: list[StateRecord] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    tools_seen: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    _usages: list[tuple[int, str, Usage | None, bool]] = field(default_factory=list)
    _spending: tuple[int, Spending] | None = None
    last_model_call: Entry | None = None
    latest_call: Entry | None = None
    state_trail: Trail = field(default_factory=Trail)
    call_trail: Trail = field(default_factory=Trail)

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
        run: Run | None = self
        while run is not None:
            yield run
            run = run.parent

    def count(self, name: str, seq: int, amount: int = 1) -> None:
        for run in self.lineage():
            run.tallies.setdefault(name, Tally()).add(seq, amount)

    def spend(self, seq: int, model: str, usage: Usage | None, is_call: bool) -> None:
        self._usages.append((seq, model, usage, is_call))

    def spending(self, seq: int = NOW) -> Spending:
        """Of this run and those nested in it, as of `seq`. It goes on from the last answer where it can."""
        wanted = bisect.bisect_right(self._usages, seq, key=lambda spent: spent[0])
        counted, spending = (
            self._spending if self._spending and self._spending[0] <= wanted else (0, Spending(self.entry.time))
        )
        for _, model, usage, is_call in self._usages[counted:wanted]:
            spending.add(model, usage, is_call=is_call)
        self._spending = wanted, spending
        return spending

    def mark_new_tool(self, seq: int) -> None:
        before = self.tallies.setdefault("steps_before_new_tool", Tally())
        before.add(seq, self.total("steps") - before.at(NOW))

    def total(self, name: str, seq: int = NOW) -> int:
        return self.tallies[name].at(seq) if name in self.tallies else 0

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
        return bisect.bisect_right(self.states, seq, key=lambda record: record.seq) - 1


def tokens_between(first: tuple[Run, int], second: tuple[Run, int]) -> int:
    """The tokens spent between two moments of one run."""
    (run, start), (other, end) = first, second
    return run.total("tokens", end) - run.total("tokens", start) if run is other else 0
