"""`find`, `lineage` and `blame`: questions about the whole history."""

import bisect
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agdbg.model.agents import agent_of
from agdbg.model.branches import in_one_conversation, last_change, prompt_at
from agdbg.model.entries import NOW, Entry, Run, StateRecord, seq_of
from agdbg.model.history import History
from agdbg.model.loops import is_loop
from agdbg.model.payloads import Payload
from agdbg.model.prompts import prompt_of, shared_start
from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.deltas import common_ends, keys_not_identical
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_object, leaves, same, tag_of

_MANY_MEMBERS = 100


@dataclass(frozen=True)
class Sighting:
    entry: Entry
    seq: int
    path: Path
    value: Json

    @property
    def made_at(self) -> int:
        """An outcome is there only once its call has ended, so an inner call's comes before those around it."""
        is_outcome = self.path[0] in ("result", "error") and self.entry.status
        return self.entry.end_seq or NOW if is_outcome else self.seq


def find(history: History, text: str) -> Iterator[list[Sighting]]:
    """Where `text` appears, in any letter case. One list for each entry or snapshot, empty if it has none."""
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    return _sightings(history, lambda leaf: pattern.search(leaf) is not None, in_names=True)


def lineage(history: History, value: str) -> Iterator[list[Sighting]]:
    """Where the whole value appears: `881` is not seen in `8812`, nor `ORD-1` in `ORD-1-B`."""
    pattern = re.compile(rf"(?<![\w@-])(?<!\w\.){re.escape(value)}(?:(?<=\d)\.0)?(?![\w@]|[-.]\w)")
    return _sightings(history, lambda leaf: pattern.search(leaf) is not None, in_names=False)


def _sightings(history: History, matches: Callable[[str], bool], *, in_names: bool) -> Iterator[list[Sighting]]:
    def hits(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
        for place, leaf in leaves(value, path):
            key = place[-1] if len(place) > len(path) and isinstance(place[-1], str) else ""
            if (leaf is not None and not isinstance(leaf, dict) and matches(spelling(leaf))) or (key and matches(key)):
                yield place, leaf

    # A prompt or a state is passed again and again. Only what is new in it is searched, which keeps this linear.
    last_seen: dict[tuple[Run | None, str, Path], Json] = {}
    for entry in history.entries[:]:
        found: list[Sighting] = []
        if in_names and matches(entry.name):
            found.append(Sighting(entry, entry.seq, ("name",), entry.name))
        contents = Payload(history, entry).contents()
        parts: list[tuple[Path, Json]] = [(("args", key), value) for key, value in children(contents.pop("args", None))]
        for path, value in [*parts, *(((name,), value) for name, value in contents.items())]:
            earlier = last_seen.get((entry.run, entry.kind, path), ABSENT)
            if entry.kind in ("model", "step"):
                last_seen[entry.run, entry.kind, path] = value
            for place, part in _unseen(earlier, value, path):
                found += [Sighting(entry, entry.seq, *hit) for hit in hits(part, place)]
        yield found
    for run in history.runs[:]:
        for record, old, new in _successive_states(history, run):
            written = [change for change in changes(old, new) if change.new is not ABSENT]
            yield [
                Sighting(record.writer, record.seq, *hit)
                for each in written
                for hit in hits(each.new, ("state", *each.path))
            ]


def accepted(history: History, keep: Callable[[Entry], bool]) -> Iterator[list[Entry]]:
    """The history may grow between two lists, and its calls may end. All of that is taken in."""
    tested, unfinished = 0, list[Entry]()
    while True:
        due, tested = history.entries[tested:], len(history.entries)
        due += [entry for entry in unfinished if entry.status != "running"]
        unfinished = [entry for entry in unfinished if entry.status == "running"]
        if not due:
            return
        for entry in due:
            is_kept = keep(entry)
            unfinished += [entry] * (not is_kept and entry.status == "running")
            yield [entry] * is_kept


def without_echoes(sightings: list[Sighting]) -> list[Sighting]:
    """A reply or a result is seen again as a message of the state, and once more in the next prompt."""
    kept, seen = [], set()
    for sighting in sightings:
        is_message = "messages" in sighting.path[:2] and isinstance(sighting.value, str)
        text = sighting.entry.run, spelling(sighting.value)
        kept += [] if is_message and text in seen else [sighting]
        seen.add(text)
    return kept


def spelling(leaf: Json) -> str:
    return leaf if isinstance(leaf, str) else json.dumps(leaf).removesuffix(".0")


def _unseen(earlier: Json, value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    """`value` without the leading messages that `earlier` already had."""
    if isinstance(earlier, list) and isinstance(value, list) and value and isinstance(value[0], dict):
        yield from (((*path, index), value[index]) for index in range(common_ends(earlier, value)[0], len(value)))
    elif isinstance(earlier, dict) and isinstance(value, dict) and "messages" in value:
        yield from _unseen(earlier.get("messages"), value["messages"], (*path, "messages"))
        yield path, _thinned(earlier, {key: child for key, child in value.items() if key != "messages"})
    else:
        yield path, _thinned(earlier, value)


def _thinned(earlier: Json, value: Json) -> Json:
    """Of each large collection in `value`, only the members that `earlier` lacks, under their keys or indexes."""
    if tag_of(earlier) == tag_of(value) == "typed":
        return _thinned(earlier["value"], value["value"])
    if is_object(earlier) and is_object(value):
        if len(value) <= _MANY_MEMBERS:
            return {key: _thinned(earlier.get(key), child) for key, child in value.items()}
        changed = keys_not_identical(earlier, value)
        return {key: value[key] for key in changed if not same(earlier.get(key, ABSENT), value[key])}
    if isinstance(earlier, list) and isinstance(value, list) and len(value) > _MANY_MEMBERS:
        head, tail = common_ends(earlier, value)
        between = range(head, len(value) - tail)
        return {at: value[at] for at in between if at >= len(earlier) or not same(earlier[at], value[at])}
    return value


def _successive_states(history: History, run: Run) -> Iterator[tuple[StateRecord, Json, Json]]:
    latest, new = 0, ABSENT
    for record in map(run.states.__getitem__, range(len(run.states))):
        before = in_one_conversation(history, run, *last_change(run, record.seq, inherits=True))[0]
        old = new if before == latest else history.state(run, before)
        latest, new = record.seq, history.state(run, record.seq)
        yield record, old, new


def blame(history: History, run: Run, path: Path) -> Iterator[list[tuple[StateRecord, Change]]]:
    """The snapshots in which the value at `path`, a path below the state, changed."""
    for record, old, new in _successive_states(history, run):
        before, after = lookup(old, path), lookup(new, path)
        yield [] if same(before, after) else [(record, Change(path, before, after))]


def prompting_agent(history: History, run: Run, record: StateRecord) -> Entry | None:
    """Where the state is the latest prompt of several loops, any of their calls may be the first to see it grow."""
    now = prompt_at(history, run, record.seq) if run.is_interleaved and not record.by_hand else None
    if now is None:
        return None
    after = bisect.bisect_right(run.model_calls, record.seq, key=seq_of)
    prompts = {call: prompt_of(history, call) for call in run.model_calls[max(0, after - 1) : after + 1]}
    fitting = [call for call, prompt in prompts.items() if prompt and shared_start(prompt, now) == len(prompt)]
    return agent_of(max(fitting, key=lambda call: len(prompts[call]))) if fitting else run.entry


def joint_writers(history: History, record: StateRecord, change: Change) -> list[Entry]:
    """The parallel steps whose updates a graph merged into that key."""
    writers = history.store.event(record.offset).writers
    seqs = {seq for key, steps in writers.items() if change.path[:1] in ((), (key,)) for seq in steps}
    return [step for seq in sorted(seqs) if (step := history.entry(seq)) is not None]


def other_suspects(history: History, run: Run, record: StateRecord) -> list[Entry]:
    """A shared state is read when a call begins or ends. Whatever else was at work then may have changed it."""
    at_work = (run.at_work_during or {}).get(record.seq, ())
    if record.by_hand or not at_work or prompt_at(history, run, record.seq) is not None:
        return []
    # The state was read as a model call began, and the code that waits for it has not run since.
    suspects = {each for each in at_work if each.kind != "model"}
    if (own := nearest(record.writer, is_loop)) and own.parent:  # Between its calls, a loop runs code of its own.
        loops = (each for each in own.parent.children if is_loop(each) and each.seq < record.seq)
        suspects |= {each for each in loops if (each.children[-1].end_seq or NOW) > own.seq}
    waiting = {outer for each in at_work for outer in list(each.lineage())[1:]}
    return sorted(suspects - waiting - set(record.writer.lineage()), key=seq_of)
