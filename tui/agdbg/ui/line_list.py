"""The base of every list on the screen. Only the rows in view are ever built."""

from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from agdbg.text.safe import styled
from agdbg.ui import faults


class LineList(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"line-list--cursor"}
    # The letters are for dialogs. In a pane the keymap takes them first.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("home,g", "first"),
        Binding("end,G", "last"),
    ]
    has_cursor = True
    empty_text = ""

    row_count = 0
    cursor_row: int | None = None

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width

    def row(self, index: int) -> Text:
        raise NotImplementedError

    def choose(self, index: int) -> None:
        """The user moved the cursor to this row."""
        self.cursor_row = index
        self.refresh()

    def activate(self) -> None:
        """The user double-clicked the cursor's row."""

    def set_row_count(self, count: int) -> None:
        if count != self.row_count:
            self.row_count = count
            self.virtual_size = Size(1, count)
        self.refresh()

    def show_row(self, index: int) -> None:
        self.scroll_to_region(Region(0, index, 1, 1), animate=False, immediate=True, force=True, x_axis=False)

    def scroll_to_row(self, index: int) -> None:
        self.scroll_to(y=index, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        index, style = self.scroll_offset.y + y, self.rich_style
        if index < self.row_count:
            line = styled(("agdbg cannot show this row", "red"))
            with faults.contained([]):
                line = self.row(index)
        else:
            wrapped = styled((self.empty_text, "dim")).wrap(self.app.console, max(1, self.width), no_wrap=False)
            line = wrapped[y] if not self.row_count and y < len(wrapped) else styled()
        if self.has_cursor and index == self.cursor_row and self.row_count:
            cursor = self.get_component_rich_style("line-list--cursor", partial=False)
            # In the terminal's own colours there is no shade to tint a row with.
            style += (
                Style(reverse=self.has_focus, underline=not self.has_focus)
                if self.app.native_ansi_color
                else cursor.background_style
            )
        if line.cell_len > self.width:
            line = line.copy()
            line.truncate(self.width, overflow="ellipsis")
        return Strip(line.render(self.app.console)).apply_style(style).crop_extend(0, self.width, style)

    def action_move(self, rows: int) -> None:
        if not self.has_cursor:
            self.scroll_to_row(self.scroll_offset.y + rows)
        elif self.row_count:
            start = self.row_count if self.cursor_row is None else self.cursor_row
            index = max(0, min(self.row_count - 1, start + rows))
            self.choose(index)
            self.show_row(index)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self.action_move(-self.row_count)

    def action_last(self) -> None:
        self.action_move(self.row_count)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.has_cursor and offset is not None and self.scroll_offset.y + offset.y < self.row_count:
            self.choose(self.scroll_offset.y + offset.y)
            if event.chain == 2:
                self.activate()
