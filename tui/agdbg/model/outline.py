"""The rows of the timeline: the entry tree, folded and filtered, kept up to date as events arrive.

A list holds the whole tree in order, with or without its plumbing, and is kept once it has been shown. Folding and
following only cut ranges out of it, and rows are found by bisection, so no key costs more in a long history.
"""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import overload

from agdbg.model.entries import NOW, Entry, seq_of
from agdbg.model.history import History
from agent_hook.protocol.events import End, Event, Released


def _place(entry: Entry) -> list[int]:
    """Sorts in the order of the tree. What no line holds, such as a finding, comes after the event of its number."""
    return [2 * each.seq + (each.offset < 0) for each in entry.lineage()][::-1]


def _position(rows: list[Entry], entry: Entry) -> int | None:
    place = _place(entry)
    for index in range(bisect.bisect_left(rows, place, key=_place), len(rows)):
        if rows[index] is entry:
            return index
        if _place(rows[index]) != place:
            break
    return None


def _inside(rows: list[Entry], entry: Entry) -> range:
    place = _place(entry)
    start = bisect.bisect_right(rows, place, key=_place)
    return range(start, bisect.bisect_left(rows, [*place, 2 * NOW], start, key=_place))


def _splice(rows: list[Entry], added: list[Entry]) -> None:
    """`added` are neighbours in the tree."""
    if added:
        place = _place(added[0])
        index = len(rows) if not rows or _place(rows[-1]) <= place else bisect.bisect_right(rows, place, key=_place)
        rows[index:index] = added


def _rewrite_from(rows: list[Entry], group: Entry, hides_plumbing: bool) -> None:
    """Calls have moved into the group. The rows before it, and those after its parent's, are still in order."""
    assert group.parent is not None
    siblings = group.parent.children
    later = _in_order(siblings[bisect.bisect_left(siblings, group.seq, key=seq_of) :])
    start = bisect.bisect_left(rows, [*_place(group.parent), 2 * group.seq], key=_place)
    rows[start : _inside(rows, group.parent).stop] = _shown(later, hides_plumbing)


def _in_order(entries: Sequence[Entry], among: set[Entry] | None = None) -> list[Entry]:
    found, pending = [], list(reversed(entries))
    while pending:
        entry = pending.pop()
        if among is None or entry in among:
            found.append(entry)
            if entry.children:
                pending += reversed(entry.children)
    return found


def _shown(entries: list[Entry], hides_plumbing: bool) -> list[Entry]:
    return [entry for entry in entries if not entry.is_plumbing] if hides_plumbing else entries


class Rows(Sequence[Entry]):
    """Some ranges of a list, as one sequence."""

    def __init__(self, entries: list[Entry], ranges: list[range]) -> None:
        self._entries, self._ranges = entries, ranges
        self._starts = [0, *itertools.accumulate(map(len, ranges))]

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        row = range(len(self))[index]
        part = bisect.bisect_right(self._starts, row) - 1
        return self._entries[self._ranges[part][row - self._starts[part]]]

    def row_of(self, entry: Entry) -> int | None:
        if (position := _position(self._entries, entry)) is None:
            return None
        parts = zip(self._starts, self._ranges, strict=False)
        return next((start + part.index(position) for start, part in parts if position in part), None)


class Outline:
    def __init__(self, history: History) -> None:
        self._history = history
        self.hides_plumbing = False
        self.followed: Entry | None = None
        """Only it is shown, with what is in it and the calls around it."""
        self._folded: set[Entry] = set()
        self._ordered: dict[bool, list[Entry]] = {}
        """By whether the plumbing is left out."""
        self.plumbing_count = 0
        """As of the last rows."""
        self._keep: Callable[[Entry], bool] | None = None
        self._kept: set[Entry] = set()
        self._filtered: list[Entry] = []
        self._entries_taken = self._surfaced_taken = self._regrouped_taken = self._reorderings = 0
        self._view: tuple[object, Rows] | None = None

    @property
    def rows(self) -> Rows:
        """They hold until the history grows."""
        self._catch_up()
        entries = self._entries
        version = id(entries), len(entries), self.followed, self._reorderings, self._regrouped_taken
        if self._view is None or self._view[0] != version:
            self._view = version, Rows(entries, list(self._ranges(entries)))
        return self._view[1]

    @property
    def _entries(self) -> list[Entry]:
        if self._keep:
            return self._filtered
        if self.hides_plumbing not in self._ordered:
            self._ordered[self.hides_plumbing] = _shown(_in_order(self._history.top_level), self.hides_plumbing)
        return self._ordered[self.hides_plumbing]

    def _ranges(self, entries: list[Entry]) -> Iterator[range]:
        shown = range(len(entries))
        folded = [entry for entry in self._folded if not self.is_hidden(entry)]
        if self.followed is not None:
            around = [_position(entries, each) for each in self.followed.lineage()]
            yield from (range(index, index + 1) for index in reversed(around) if index is not None)
            shown = _inside(entries, self.followed)
        start = shown.start
        for cut in sorted((_inside(entries, entry) for entry in folded), key=lambda cut: cut.start):
            if start <= cut.start <= shown.stop:
                yield range(start, cut.start)
                start = cut.stop
        yield range(start, shown.stop)

    def _catch_up(self) -> None:
        history = self._history
        if not self._entries_taken or self._reorderings != history.reorderings:
            self._ordered, self._view, self._reorderings = {}, None, history.reorderings
            self.plumbing_count = sum(entry.is_plumbing for entry in history.entries)
        else:
            new = history.entries[self._entries_taken :]
            are_new = set(new)
            surfaced = [entry for entry in history.surfaced[self._surfaced_taken :] if entry not in are_new]
            self.plumbing_count += sum(entry.is_plumbing for entry in new) - len(surfaced)
            for entry in surfaced if True in self._ordered else ():
                _splice(self._ordered[True], [entry])
            added_to: dict[Entry | None, list[Entry]] = {}
            for entry in new:
                if entry.parent not in are_new and (entry.parent is not None or entry.kind != "intervention"):
                    added_to.setdefault(entry.parent, []).append(entry)
            for added in map(_in_order, added_to.values()):
                for hides_plumbing, rows in self._ordered.items():
                    _splice(rows, _shown(added, hides_plumbing))
            regrouped = sorted(history.regrouped[self._regrouped_taken :], key=seq_of, reverse=True)
            for first in {group.parent: group for group in regrouped}.values():
                for hides_plumbing, rows in self._ordered.items():
                    _rewrite_from(rows, first, hides_plumbing)
        if self._keep is not None and self._regrouped_taken < len(history.regrouped):
            self.set_filter(self._keep, self._kept)
        self._regrouped_taken = len(history.regrouped)
        self._entries_taken, self._surfaced_taken = len(history.entries), len(history.surfaced)

    def is_hidden(self, entry: Entry) -> bool:
        """What is inside it then takes its place."""
        return entry.is_plumbing and self.hides_plumbing and self._keep is None

    def depth(self, entry: Entry) -> int:
        return sum(not self.is_hidden(each) for each in entry.lineage()) - 1

    def can_fold(self, entry: Entry) -> bool:
        return any(not self.is_hidden(child) or self.can_fold(child) for child in entry.children)

    def is_folded(self, entry: Entry) -> bool:
        return entry in self._folded

    def fold(self, entry: Entry, folded: bool) -> None:
        if folded != (entry in self._folded):
            self._folded ^= {entry}
            self._view = None

    def follow(self, entry: Entry | None) -> None:
        self.followed = None
        if entry is not None:
            self.reveal(entry)
            self.fold(entry, False)
        self.followed = entry

    def is_in_view(self, entry: Entry) -> bool:
        """Whether following leaves it among the rows."""
        return self.followed is None or self.followed in entry.lineage() or entry in self.followed.lineage()

    def index_of(self, entry: Entry) -> int | None:
        """The row of the entry, or of the nearest entry around it that is shown."""
        rows = self.rows
        return next((row for each in entry.lineage() if (row := rows.row_of(each)) is not None), None)

    def reveal(self, entry: Entry) -> None:
        self._history.surface(entry)
        if not self.is_in_view(entry):
            self.followed = None
        for outer in list(entry.lineage())[1:]:
            self.fold(outer, False)

    def set_filter(self, keep: Callable[[Entry], bool] | None, matching: Iterable[Entry] = ()) -> None:
        """Shows only `matching`, and the entries that `keep` accepts from now on, inside the calls around them."""
        self._keep, self._view, self._kept = keep, None, set()
        entry: Entry | None
        for entry in matching:
            while entry is not None and entry not in self._kept:
                self._kept.add(entry)
                entry = entry.parent
        self._filtered = _in_order(self._history.top_level, self._kept)
        if keep and self._on_event not in self._history.listeners:
            self._history.listeners.append(self._on_event)

    def _on_event(self, event: Event, entry: Entry | None) -> None:
        if self._keep is None or entry is None or (entry.kind == "intervention" and entry.parent is None):
            return
        may_match = entry.seq == event.seq or isinstance(event, End | Released)
        if may_match and entry not in self._kept and self._keep(entry):
            added = [each for each in entry.lineage() if each not in self._kept][::-1]
            self._kept.update(added)
            _splice(self._filtered, added)
