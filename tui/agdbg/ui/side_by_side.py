"""Two runs side by side, with what differs in the selected pair below."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Static

from agdbg.model.alignment import Pair, Side
from agdbg.text.comparison import MARKS, change_lines, totals_line
from agdbg.text.details import details
from agdbg.text.safe import styled
from agdbg.text.summaries import mark, summary
from agdbg.ui.dialogs import Dialog, buttons
from agdbg.ui.document_view import DocumentView
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import set_titles


class PairList(LineList):
    empty_text = "Neither run has a call."

    def __init__(self, sides: tuple[Side, Side], pairs: list[Pair], below: DocumentView) -> None:
        super().__init__()
        self._sides, self._pairs, self._below = sides, pairs, below

    def on_mount(self) -> None:
        self.set_row_count(len(self._pairs))
        self.call_after_refresh(self.action_difference, 1)

    def row(self, index: int) -> Text:
        pair, half = self._pairs[index], (self.width - 3) // 2
        halves = []
        for side, entry in zip(self._sides, (pair.left, pair.right), strict=True):
            line = styled()
            if entry is not None:
                status = mark(side.history, entry, "error" if side.history.has_failed(entry) else entry.status)
                line = styled(
                    (f"{entry.seq:>4} ", "dim"),
                    " " * (entry.depth - 1),
                    status,
                    " ",
                    summary(side.history, entry, half),
                )
            line.truncate(half, overflow="ellipsis", pad=True)
            halves.append(line)
        sign, colour = MARKS[pair.kind]
        return styled(halves[0], (f" {sign} ", f"bold reverse {colour}") if colour else (" │ ", "dim"), halves[1])

    def choose(self, index: int) -> None:
        super().choose(index)
        pair = self._pairs[index]
        side, entry = (self._sides[1], pair.right) if pair.right else (self._sides[0], pair.left)
        self._below.show(change_lines(pair) if pair.changes or entry is None else details(side.history, entry), index)

    def action_difference(self, direction: int) -> None:
        start = -1 if self.cursor_row is None else self.cursor_row
        beyond = range(start + direction, len(self._pairs) if direction > 0 else -1, direction)
        index = next((at for at in beyond if self._pairs[at].kind != "same"), max(0, start))
        if self._pairs:
            self.choose(index)
            self.show_row(index)


class SideBySide(Dialog[None]):
    closes_on_a_click_outside = False
    AUTO_FOCUS = "PairList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss(None)"),
        Binding("right_square_bracket,n", "difference(1)"),
        Binding("left_square_bracket,N", "difference(-1)"),
    ]

    def __init__(self, left: Side, right: Side, pairs: list[Pair]) -> None:
        super().__init__()
        self._below = DocumentView()
        self._pairs = PairList((left, right), pairs, self._below)
        self._totals = totals_line(left, right, pairs)
        self._heading = styled("  ↔  ".join("…" * (len(each.label) > 47) + each.label[-47:] for each in (left, right)))

    def compose(self) -> ComposeResult:
        yield Static(self._totals, id="totals")
        with Vertical(classes="pane", id="pairs") as above:
            set_titles(above, self._heading)
            yield self._pairs
        with Vertical(classes="pane", id="pair") as below:
            ways = ("] next difference", "difference(1)"), ("[ previous", "difference(-1)"), ("tab scrolls this", "")
            set_titles(below, styled("Selected"), buttons(*ways, ("esc closes", "dismiss(None)")))
            yield self._below

    def action_difference(self, direction: int) -> None:
        self._pairs.action_difference(direction)
