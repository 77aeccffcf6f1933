"""Shows a document, wrapped to the pane's width."""

from collections.abc import Hashable, Iterable

from rich.text import Text

from agdbg.text.document import Line
from agdbg.ui.line_list import LineList


class DocumentView(LineList):
    has_cursor = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self._rows: list[tuple[Line, int, int]] = []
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
        self._rows = [(line, *span) for line in self.lines for span in line.wrap(self._wrapped_at)] if self.size else []
        self.set_row_count(len(self._rows))
        if to_anchor:
            anchors = [index for index, (line, start, _) in enumerate(self._rows) if line.is_anchor and not start]
            self.scroll_to_row(anchors[-1] if anchors else 0)
            self._anchored_at = self.scroll_offset.y

    def on_resize(self) -> None:
        if self.size.width - 1 != self._wrapped_at or self.scroll_offset.y == self._anchored_at:
            self._wrap(to_anchor=self.scroll_offset.y == self._anchored_at)

    def row(self, index: int) -> Text:
        line, start, end = self._rows[index]
        return line.row(start, end, self.width)
