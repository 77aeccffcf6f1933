"""The rows of the timeline: the entry tree, folded and filtered, kept up to date as events arrive."""

from collections.abc import Callable, Iterator, Sequence

from agdbg.model.entries import Entry
from agdbg.model.history import History
from agent_hook.protocol.events import End, Event, Released

_MOST_ROWS_SEARCHED = 5000


class Outline:
    def __init__(self, history: History) -> None:
        self._history = history
        self._folded: set[Entry] = set()
        self._keep: Callable[[Entry], bool] | None = None
        self._kept: set[Entry] = set()
        self._rows: list[Entry] = []
        self._stale = True
        self._reorderings = 0

    @property
    def rows(self) -> list[Entry]:
        if self._stale or self._reorderings != self._history.reorderings:
            self._listen()
            self._rows, self._stale = list(self._visible(self._history.top_level)), False
            self._reorderings = self._history.reorderings
        return self._rows

    def _listen(self) -> None:
        """Only once there is something to keep up to date, which without a screen is seldom."""
        if self._on_event not in self._history.listeners:
            self._history.listeners.append(self._on_event)

    def is_folded(self, entry: Entry) -> bool:
        return entry in self._folded

    def fold(self, entry: Entry, folded: bool) -> None:
        if folded != (entry in self._folded):
            self._folded ^= {entry}
            self._stale = True

    def index_of(self, entry: Entry, near: int = -1) -> int | None:
        """The row of the entry, or of the nearest entry around it that is shown."""
        rows = self.rows
        shown = [each for each in entry.lineage() if self._keep is None or each in self._kept]
        target = next((each for each in reversed(shown) if each in self._folded), shown[0] if shown else None)
        if target is None:
            return None
        for start in (max(0, near % max(1, len(rows)) - 200), 0):
            try:
                return rows.index(target, start)
            except ValueError:
                continue
        return None

    def reveal(self, entry: Entry) -> None:
        for outer in list(entry.lineage())[1:]:
            self.fold(outer, False)

    def set_filter(self, keep: Callable[[Entry], bool] | None) -> list[Entry]:
        """Shows only the entries that `keep` accepts, inside the calls around them. Returns those entries."""
        matching = [entry for entry in self._history.entries if keep(entry)] if keep else []
        self._keep, self._stale = keep, True
        self._listen()
        self._kept = {outer for entry in matching for outer in entry.lineage()}
        return matching

    def _visible(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        pending = list(reversed(entries))
        while pending:
            entry = pending.pop()
            if self._keep is None or entry in self._kept:
                yield entry
                if entry not in self._folded:
                    pending += reversed(entry.children)

    def _on_event(self, event: Event, entry: Entry | None) -> None:
        if entry is None or (entry.kind == "intervention" and entry.parent is None):
            return
        is_new = entry.seq == event.seq
        if type(event) is End and entry.has_samples:  # Their tally says it all, and the held call must stay in view.
            self.fold(entry, True)
        if self._keep is not None:
            if (is_new or isinstance(event, End | Released)) and entry not in self._kept and self._keep(entry):
                self._kept.update(entry.lineage())
                self._stale = True
        elif is_new and not self._stale and not (self._folded and self._folded.intersection(entry.lineage())):
            self._insert(entry)

    def _insert(self, entry: Entry) -> None:
        """After the last row inside its parent, which is nearly always at or near the end."""
        rows, before = self._rows, entry.parent
        if before is None or (rows and (rows[-1] is before or rows[-1].parent is before)):
            rows.append(entry)
            return
        if len(before.children) > 1:
            before = before.children[-2]
            while before.children and before not in self._folded:
                before = before.children[-1]
        if rows and rows[-1] is before:
            rows.append(entry)
            return
        for index in range(len(rows) - 1, max(-1, len(rows) - _MOST_ROWS_SEARCHED), -1):
            if rows[index] is before:
                rows.insert(index + 1, entry)
                return
        self._stale = True
