"""The timeline: every run, step, call and event, nested and foldable."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from agdbg.console.debugger import Debugger
from agdbg.model.agents import last_seq_in, neighbours
from agdbg.model.entries import CALL_KINDS, NOW, Entry
from agdbg.model.payloads import Payload
from agdbg.sources.source import Source
from agdbg.text import units
from agdbg.text.safe import styled
from agdbg.text.summaries import mark, summary
from agdbg.text.timing import has_duration
from agdbg.ui.clicks import clickable
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import Pane, set_titles
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.values import ABSENT, Json

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_BAR_STYLES = {"model": "cyan", "tool": "green"}
_DEEPEST_INDENT = 12
_ENTRIES_SEARCHED = 32
_WIDTH_FOR_BARS = 40


def status_mark(source: Source, entry: Entry) -> Text:
    status = source.status_of(entry)
    if status == "running" and entry.kind != "idle" and not entry.open_holds:
        return styled((_SPINNER[int(time.time() * 10) % len(_SPINNER)], "blue"))
    return mark(source.history, entry, status)


def time_bar(began: float, seconds: float, total: float, cells: int) -> str:
    scale = cells / total if total > 0 else 0
    start, halves = min(cells - 1, int(began * scale)), max(1, round(seconds * scale * 2))
    return (" " * start + "━" * (halves // 2) + "╸" * (halves % 2))[:cells].ljust(cells)


class TimelinePane(Pane, LineList):
    TITLE_WORD = "Timeline"
    ABOUT = (
        "All that the agent did, in order. Move up to look at the past: every pane follows, and the agent is untouched."
    )
    KEYS: ClassVar[list[tuple[str, str]]] = [
        ("↑↓", "look back"),
        ("enter", "read the call in full"),
        ("space", "fold or unfold"),
        ("← →", "fold or go to the parent; unfold"),
        ("end, esc", "back to now"),
    ]
    MARKS: ClassVar[list[tuple[str, str]]] = [
        ("✓ ✗ ?", "done, failed, never finished"),
        ("‖ ◆ ◇", "held, idle, interrupted"),
        ("⊘ ■", "cancelled or refused, aborted"),
        ("! i ✎", "a finding, a note, your own change"),
        ("→ • ≡ □", "a transition, an event, a log record, a snapshot"),
        ("⊞", "a subgraph, or one of several loops"),
        ("↺ ≠", "replayed, differs from the recording"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_fold"),
        Binding("left", "fold"),
        Binding("right", "unfold"),
        Binding("enter", "app.read_in_full"),
    ]
    empty_text = "Runs, steps and calls appear here as the agent makes them."

    def __init__(self, debugger: Debugger) -> None:
        super().__init__(classes="pane follows-cursor")
        self.debugger = debugger
        self._source = Source("")
        """The one that the rows came from. The debugger may move to another before the next sync."""
        self._rows: Sequence[Entry] = []
        self.shows_plumbing = False
        self._summaries: dict[Entry, tuple[object, Text]] = {}
        self._shown: object = None
        self._followed_to = 0

    def sync(self) -> None:
        debugger, source = self.debugger, self.debugger.current
        self._source = source or self._source
        outline, history = self._source.outline, self._source.history
        outline.hides_plumbing = not self.shows_plumbing
        target = debugger.cursor or (debugger.entry if debugger.hold or debugger.pinned_run else None)
        if target is not None and not outline.is_in_view(target):
            # Between two steps of the followed agent, the selected hold is that of another. The top line shows it.
            is_at_work = outline.followed is not None and last_seq_in(outline.followed) == NOW
            if is_at_work and debugger.cursor is None and debugger.selection.chosen is None:
                target = None
            else:
                outline.follow(None)
        for call in list(history.open_calls.values()) if self._source.is_over else ():
            history.surface(call)  # The process ended in it.
        was_left_alone = self.scroll_offset.y in (self._followed_to, self.max_scroll_y)
        self._rows = outline.rows
        self.set_row_count(len(self._rows))
        self.cursor_row = outline.index_of(target) if target else None
        shown = source, target, self.shows_plumbing, outline.followed
        moved, self._shown = shown != self._shown, shown
        if target is None and (moved or was_left_alone):
            # With several runs at once, the newest row need not be the last.
            newest = outline.index_of(self._newest()) if self._rows and outline.followed is None else None
            self.show_row(len(self._rows) - 1 if newest is None else newest)
        elif self.cursor_row is not None and (moved or (was_left_alone and debugger.cursor is None)):
            is_far = not self.scroll_offset.y - 1 <= self.cursor_row <= self.scroll_offset.y + self.size.height
            if is_far and debugger.cursor is not None:  # What led to a place matters as much as what followed.
                self.scroll_to_row(self.cursor_row - self.size.height // 2)
            self.show_row(min(len(self._rows) - 1, self.cursor_row + 2))
            self.show_row(self.cursor_row)
        if moved or was_left_alone:
            self._followed_to = self.scroll_offset.y
        below = len(self._rows) - self.scroll_offset.y - self.size.height
        facts = [
            "filtering…" if debugger.coming_filter else "",
            f"filter {debugger.filter}" if debugger.filter else "",
            f"following {outline.followed.seq} {outline.followed.name[:30]}" if outline.followed else "",
            "all rows" * self.shows_plumbing,
        ]
        self.detail = styled((" · ".join(filter(None, facts)), "yellow"))
        set_titles(self, subtitle=styled(f"↓ {below} more" if below > 0 and self.size.height else ""))

    def _newest(self) -> Entry:
        latest = self._source.history.entries[-_ENTRIES_SEARCHED:]
        return next((each for each in reversed(latest) if not self._source.outline.is_hidden(each)), latest[-1])

    def on_resize(self) -> None:
        self._shown = None
        self.sync()

    def row(self, index: int) -> Text:
        if index >= len(self._rows):
            return styled()
        entry, source, width = self._rows[index], self._source, self.width
        outline = source.outline
        fold = " " if not outline.can_fold(entry) else "▸" if outline.is_folded(entry) else "▾"
        digits = len(str(source.history.last_seq))
        line = styled(
            (f"{entry.seq:>{digits}} ", "bright_black"),
            " " * min(outline.depth(entry), _DEEPEST_INDENT),
            clickable(styled((fold, "dim")), "fold") if fold != " " else fold,
            status_mark(source, entry),
            " ",
        )
        if entry.kind not in CALL_KINDS:
            return line + self._summary(entry, width - line.cell_len * (entry.kind == "group"))
        seconds, root = entry.worked(source.now), entry.root
        columns = styled((f" {units.count(entry.tokens)}" if entry.tokens and width >= 34 else "", "dim cyan"))
        has_time = has_duration(source.history, entry)
        if has_time:
            columns.append(f" {units.duration(seconds):>5}", "dim")
        if has_time and width >= _WIDTH_FOR_BARS:
            bar = time_bar(entry.began, seconds, root.worked(source.now), max(3, min(24, (width - 20) // 5)))
            columns.append(
                f" {bar}", "red" if source.status_of(entry) == "error" else _BAR_STYLES.get(entry.kind, "bright_black")
            )
        line += self._summary(entry, width - line.cell_len - columns.cell_len)
        line.truncate(max(1, width - columns.cell_len), overflow="ellipsis", pad=True)
        return line + columns

    def _summary(self, entry: Entry, room: int) -> Text:
        if entry.kind == "enter" and entry.run is not None and entry.run.trails.is_far_behind:
            return styled((entry.name, "bold"))
        finding = self._source.history.findings.get(entry)
        version = (
            finding and finding.updated,
            self._source.history.has_all_findings,
            self._source.history.prices.version,
            entry.end_seq,
            len(entry.chunks or ()),
            entry.changed_by_hand and len(entry.children),
            entry.kind == "run" and entry.run and entry.run.test_outcome,
            len(neighbours(self._source.history, entry)),
            bool(entry.children),
            room,
        )
        if entry not in self._summaries or self._summaries[entry][0] != version:
            if len(self._summaries) > 2000:
                self._summaries.clear()
            self._summaries[entry] = version, summary(self._source.history, entry, max(10, room))
        return self._summaries[entry][1]

    def choose(self, index: int) -> None:
        self.cursor_row = index
        self.debugger.switch_to(self._source)
        self.debugger.look_at(self._rows[index])

    def activate(self) -> None:
        self.call_later(self.run_action, "app.read_in_full")

    def action_last(self) -> None:
        self._shown = None
        self.debugger.return_to_now()
        self.cursor_row = None

    def _entry(self) -> Entry | None:
        self.sync()
        return None if self.cursor_row is None else self._rows[self.cursor_row]

    def action_toggle_fold(self) -> None:
        if (entry := self._entry()) and self._source.outline.can_fold(entry):
            self._source.outline.fold(entry, not self._source.outline.is_folded(entry))
            self.sync()

    def action_fold(self) -> None:
        entry = self._entry()
        outline = self._source.outline
        if entry and outline.can_fold(entry) and not outline.is_folded(entry):
            self.action_toggle_fold()
        elif entry and (outer := nearest(entry.parent, lambda each: not outline.is_hidden(each))):
            self.debugger.look_at(outer)
            self.sync()

    def action_unfold(self) -> None:
        if (entry := self._entry()) and self._source.outline.is_folded(entry):
            self.action_toggle_fold()

    def selected_value(self) -> Json:
        entry = self.debugger.entry
        return ABSENT if entry is None else Payload(self.debugger.source.history, entry).contents()
