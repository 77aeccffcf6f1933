"""Shows a document, wrapped to the pane's width."""

import bisect
import itertools
from collections.abc import Hashable, Iterable

from rich.text import Text

from agdbg.text.document import Line
from agdbg.ui.line_list import LineList


class DocumentView(LineList):
    has_cursor = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self._first_rows = [0]
        """Of each line, and then the number of rows."""
        self._wrapped_at = 0
        self._subject: Hashable = None
        self._anchored_at = 0

    def show(self, lines: Iterable[Line], subject: Hashable = None) -> None:
        """The view stays where the user scrolled it for as long as `subject` is the same."""
        was_left_alone = subject != self._subject or self.scroll_offset.y == self._anchored_at
        self.lines, self._subject = list(lines), subject
        self._wrap(to_anchor=was_left_alone)

    def _wrap(self, *, to_anchor: bool) -> None:
        # One column is kept free, so that the scrollbar's coming and going does not wrap it all again.
        self._wrapped_at = self.size.width - 1
        lines = self.lines if self.size else []
        self._first_rows = [0, *itertools.accumulate(len(line.wrap(self._wrapped_at)) for line in lines)]
        self.set_row_count(self._first_rows[-1])
        if to_anchor:
            anchors = (self._first_rows[index] for index in reversed(range(len(lines))) if lines[index].is_anchor)
            self.scroll_to_row(next(anchors, 0))
            self._anchored_at = self.scroll_offset.y

    def on_resize(self) -> None:
        if self.size.width - 1 != self._wrapped_at or self.scroll_offset.y == self._anchored_at:
            self._wrap(to_anchor=self.scroll_offset.y == self._anchored_at)

    def row(self, index: int) -> Text:
        number = bisect.bisect_right(self._first_rows, index) - 1
        line = self.lines[number]
        start, end = line.wrap(self._wrapped_at)[index - self._first_rows[number]]
        return line.row(start, end, self.width)
