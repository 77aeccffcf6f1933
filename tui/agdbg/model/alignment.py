"""Lines two runs up, call by call."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from agdbg.model.entries import Entry, Run
from agdbg.model.history import History
from agdbg.model.loops import is_loop
from agdbg.model.payloads import Payload
from agent_hook.control.spending import Spending
from agent_hook.findings.observed import fingerprint
from agent_hook.protocol.changes import Change
from agent_hook.protocol.conversation import read_message, read_reply, read_request
from agent_hook.protocol.lining_up import stretches
from agent_hook.protocol.records import RECORD_ID
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.replay.comparison import Comparison, is_in_a_message, never_recorded

_COMPARED_KINDS = ("step", "model", "tool", "enter", "idle")


@dataclass
class Side:
    label: str
    history: History
    runs: list[Run]

    def calls(self) -> list[Entry]:
        found, pending = [], self._in_stable_order([run.entry for run in self.runs])[::-1]
        while pending:
            entry = pending.pop()
            found += [entry] if entry.kind in _COMPARED_KINDS else []
            pending += () if entry.has_samples else reversed(self._in_stable_order(entry.children))
        return found

    def _in_stable_order(self, siblings: Sequence[Entry]) -> list[Entry]:
        """Calls that were under way together sort by what they are: which of them began first is chance."""
        ordered: list[Entry] = []
        together: list[Entry] = []
        until = 0
        for child in [*siblings, None]:
            is_apart = child is not None and (child.branch is not None or child.parent is None)
            if child is None or child.seq > until or not is_apart:
                ordered += sorted(together, key=self._identity) if len(together) > 1 else together
                together = []
            if child is not None:
                together.append(child)
                last = child.children[-1] if is_loop(child) else child
                until = max(until, last.end_seq or last.seq) if is_apart else child.seq
        return ordered

    def _identity(self, entry: Entry) -> str:
        """Runs and steps of one name differ by what is asked in them first."""
        first: Entry | None = entry
        while first is not None and first.kind not in ("model", "tool"):
            first = next((each for each in first.children if each.children or each.kind in ("model", "tool")), None)
        args: Json = Payload(self.history, first).args if first else None
        if first is not None and first.kind == "model":  # Its text, without the ids and times.
            args = [part.value for raw in read_request(args or {}).prompt for part in read_message(raw).parts]
        return f"{entry.kind} {entry.name} {args}"

    @property
    def withheld(self) -> list[str]:
        ends = (Payload(self.history, run.entry).last for run in self.runs)
        return [name for end in ends for name in getattr(end, "withheld", ())]

    @property
    def spendings(self) -> list[Spending]:
        return [run.spending() for run in self.runs]

    @property
    def tokens(self) -> int | None:
        return (
            None
            if any(each.calls_without_usage for each in self.spendings)
            else sum(each.tokens for each in self.spendings)
        )

    @property
    def cost(self) -> float | None:
        is_known = self.tokens is not None and not any(each.unpriced_models() for each in self.spendings)
        return sum(each.known_cost for each in self.spendings) if is_known else None

    @property
    def seconds(self) -> float | None:
        return sum(run.entry.worked(self.history.last_time) for run in self.runs) if self.history.is_timed else None


@dataclass
class Pair:
    left: Entry | None
    right: Entry | None
    changes: list[Change] = field(default_factory=list)
    uncompared: list[str] = field(default_factory=list)
    """The values that are not recorded, and so may differ unseen."""

    @property
    def kind(self) -> str:
        return (
            "added" if self.left is None else "removed" if self.right is None else "changed" if self.changes else "same"
        )


def align(left: Side, right: Side, comparison: Comparison) -> list[Pair]:
    pairs = list(_paired(left, left.calls(), right, right.calls(), by_content=True))
    seen: set[object] = set()
    for pair in pairs:
        if pair.left is not None and pair.right is not None:
            old, new = _compared(left, pair.left), _compared(right, pair.right)
            for name in {**old, **new}:
                before, after = old.get(name, ABSENT), new.get(name, ABSENT)
                is_prompt = pair.left.kind == "model" and name == "args"
                series = (pair.left.name, pair.left.parent and pair.left.parent.name) if is_prompt else None
                hidden = comparison.uncompared(old.get(name), name, of=series)
                pair.uncompared += [f"{pair.left.kind} {pair.left.name}: {each}" for each in hidden]
                for change in _new_differences(comparison, before, after, name, series):
                    # A changed message is in every later prompt too; it is reported where it first appears.
                    key = change.path, _values(change)
                    if series is None or key not in seen:
                        pair.changes.append(change)
                    seen.add(key)
    _add_step_results(left, right, pairs, comparison)
    if pairs:
        pairs[-1].uncompared += map(never_recorded, [*left.withheld, *right.withheld])
    return pairs


def _new_differences(comparison: Comparison, old: Json, new: Json, root: str, series: Hashable) -> list[Change]:
    """Without those that the last pair of this series had, and which are still there."""
    found = list(comparison.differences(old, new, root, of=series))
    comparison.series(series).agree(old, new)
    return found


def _add_step_results(left: Side, right: Side, pairs: list[Pair], comparison: Comparison) -> None:
    """What a step itself made of equal calls. A result is often the state, which echoes every earlier difference."""
    echoes = {_values(change) for pair in pairs for change in pair.changes}
    explained: set[Entry] = set()
    with_calls: set[Entry] = set()
    for pair in pairs:
        around = [each for entry in (pair.left, pair.right) if entry is not None for each in entry.lineage()]
        explained.update(around if pair.kind != "same" else ())
        with_calls.update(around if around[0].kind in ("model", "tool") else ())
    steps = [(pair, pair.left, pair.right) for pair in pairs if pair.left and pair.right and pair.left.kind == "step"]
    for pair, first, second in sorted(steps, key=lambda each: each[1].end_seq or 0):
        old, new = Payload(left.history, first).result, Payload(right.history, second).result
        if old is ABSENT or new is ABSENT:
            continue
        for change in _new_differences(comparison, old, new, "result", first.name):
            is_echo = _values(change) in echoes or first in explained or second in explained
            echoes.add(_values(change))
            # A call's message is compared at the call, without its counts and timings.
            if not is_echo and not (first in with_calls and is_in_a_message(new, change.path[1:])):
                pair.changes.append(change)


def _values(change: Change) -> object:
    return fingerprint([change.old is ABSENT or change.old, change.new is ABSENT or change.new])


def _compared(side: Side, entry: Entry) -> dict[str, Json]:
    contents = Payload(side.history, entry).contents()
    if entry.kind == "step":  # Its arguments are the state, which only echoes the calls.
        return {key: value for key, value in contents.items() if key == "error"}
    if {"data", RECORD_ID} <= contents.get("args", {}).keys():  # The parts of a split record get new ids in each run.
        contents["args"] = {name: value for name, value in contents["args"].items() if name != RECORD_ID}
    if entry.kind == "model" and contents.get("result") is not None:
        contents["result"] = _said(contents["result"])
    return contents


def _said(reply: Json) -> Json:
    if reply is None or reply is ABSENT:
        return None
    parts = [part for message in read_reply(reply) for part in message.parts]
    return [part.value if part.kind == "text" else {part.name or part.kind: part.value} for part in parts]


def _key(side: Side, entry: Entry, by_content: bool) -> Hashable:
    if not by_content or entry.kind not in ("model", "tool"):
        return entry.kind, entry.name
    payload = Payload(side.history, entry)
    given = payload.args if entry.kind == "tool" else _said(payload.outcome)
    return entry.kind, entry.name, fingerprint(given)


def _paired(left: Side, old: list[Entry], right: Side, new: list[Entry], *, by_content: bool) -> Iterator[Pair]:
    """First the calls that are alike in content; then, between those, the ones that are alike in name."""
    keys = [_key(left, each, by_content) for each in old], [_key(right, each, by_content) for each in new]
    for is_alike, here, there in stretches(*keys):
        if is_alike:
            yield from map(Pair, old[here], new[there])
        elif by_content and old[here] and new[there]:
            yield from _paired(left, old[here], right, new[there], by_content=False)
        else:
            yield from (Pair(each, None) for each in old[here])
            yield from (Pair(None, each) for each in new[there])
