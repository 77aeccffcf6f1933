"""The held code: its file, the stack, and the selected frame's variables."""

import os
import time
from collections.abc import Callable
from pathlib import PurePath
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Static

from agdbg.console.breaks import armed, parsed_breakpoint
from agdbg.console.code import read_listing
from agdbg.console.debugger import Debugger
from agdbg.sources.source import Source
from agdbg.text.code import frame_line, listing_notice, numbered_line
from agdbg.text.document import highlight_file
from agdbg.text.safe import styled
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import Pane, set_titles
from agdbg.ui.state import StateTree, changed_paths
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Listing
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import ABSENT, Json

_BETWEEN_LINES_SECONDS = 0.6
_SIDE_BY_SIDE_FROM = 110
_LINES_OF_CONTEXT = 2


class CodeView(LineList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("left", "shift(-1)"), Binding("right", "shift(1)")]

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Text] = []
        self.current = 0
        self._first_column = 0
        self.breaks: dict[int, list[int]] = {}
        """The ids of the breakpoints at each line."""

    def show(self, lines: list[Text], current: int) -> None:
        self.lines, self.current, self._first_column = lines, current, 0
        self.set_row_count(len(lines))
        self.cursor_row = min(current, len(lines)) - 1 if lines else None
        self.call_after_refresh(self.on_resize)

    def on_resize(self) -> None:
        """The view stays still while a step lands well inside it."""
        row, top, height = self.cursor_row or 0, self.scroll_offset.y, self.size.height
        if not top + _LINES_OF_CONTEXT <= row < top + height - _LINES_OF_CONTEXT:
            self.scroll_to_row(max(0, row - height // 2))

    def row(self, index: int) -> Text:
        number, width = index + 1, len(str(len(self.lines)))
        is_current, has_break = number == self.current, number in self.breaks
        code = self.lines[index][self._first_column :] if len(self.lines[index]) > self._first_column else styled()
        return numbered_line(number, width, code, is_current=is_current, has_break=has_break)

    def action_shift(self, direction: int) -> None:
        column = max(0, self._first_column + direction * (self.width // 2))
        if column < max(map(len, self.lines), default=0):
            self._first_column = column
            self.refresh()


class StackList(LineList):
    def __init__(self, submit: Callable[[str], object]) -> None:
        super().__init__()
        self._submit = submit
        self._frames: list[Json] = []
        self._selected = 0

    def show(self, frames: list[Json], selected: int) -> None:
        self._frames, self._selected, self.cursor_row = frames, selected, selected
        self.set_row_count(len(frames))
        self.show_row(selected)

    def row(self, index: int) -> Text:
        return styled(("▶ " if index == self._selected else "  ", "yellow"), frame_line(self._frames[index]))

    def choose(self, index: int) -> None:
        if steps := index - (self.cursor_row or 0):
            self._submit(f"{'up' if steps > 0 else 'down'} {abs(steps)}")
        super().choose(index)


class SourcePane(Pane, Container):
    TITLE_WORD = "Source"
    ABOUT = "The program's own code at a line or an error, with the stack and the selected frame's variables."
    KEYS: ClassVar[list[tuple[str, str]]] = [
        ("↑↓", "move; in the stack, select a frame"),
        ("← →", "see the rest of long lines"),
        ("tab", "from the code to the stack and the locals"),
        ("space, ← →", "open or close a variable"),
    ]
    MARKS: ClassVar[list[tuple[str, str]]] = [
        ("▶", "the line that runs next, or that failed"),
        ("●", "a breakpoint"),
        ("*", "a variable that has just changed"),
    ]

    def __init__(self, debugger: Debugger, submit: Callable[[str], object]) -> None:
        super().__init__(classes="pane")
        self.debugger = debugger
        self.display = False
        self.code, self.stack, self.variables = CodeView(), StackList(submit), StateTree()
        self.variables.empty_text = "no variables"
        self.parts = (self.code, self.stack, self.variables)
        self.hold: Hold | None = None
        """The one that is shown. It stays for a moment after a move, so that stepping does not flicker."""
        self._seen_at = 0.0
        self._notice = Static(id="notice")
        self._listing: Listing | None = None
        self._highlighted: list[Text] = []
        self._shown: object = None
        self._locals: tuple[object, Json] = None, ABSENT

    def compose(self) -> ComposeResult:
        yield self._notice
        with Container(id="code-and-frames"):
            yield self.code
            yield Container(self.stack, self.variables, id="frames")

    def on_mount(self) -> None:
        set_titles(self.stack, styled("Stack"))
        set_titles(self.variables, styled("Locals"))

    def on_resize(self) -> None:
        self.set_class(self.size.width >= _SIDE_BY_SIDE_FROM, "side-by-side")

    def focus_pane(self) -> None:
        self.screen.set_focus(self.code, scroll_visible=False)

    def follow_hold(self) -> None:
        debugger, hold = self.debugger, self.debugger.hold
        if debugger.cursor is not None or debugger.current is None or not debugger.current.is_live:
            self.hold = None
        elif hold is not None:
            self.hold, self._seen_at = hold if "stack" in hold.values else None, time.monotonic()
        elif self.hold is not None:
            self.hold = self.hold if time.monotonic() - self._seen_at < _BETWEEN_LINES_SECONDS else None
            debugger.revision += 1

    def sync(self) -> None:
        if (hold := self.hold) is None:
            return
        source, stack, selected = self.debugger.source, hold.values["stack"], hold.values["frame"]
        self.detail = frame_line(frame := stack[selected])
        subject = source, frame["file"], frame["function"], len(stack) - selected
        version, variables = (source, hold.id, selected, source.status.changed_sources), hold.values["locals"]
        if version != self._shown or variables != self._locals[1]:
            before = self._locals[1] if self._locals[0] == subject else variables
            self._locals = subject, variables
            self.variables.show(variables, changed_paths(before, variables))
        if version != self._shown:
            self._shown = version
            self.stack.show(stack, selected)
            self.run_worker(self._show_file(source, hold, frame["line"]), exclusive=True)
        self._mark_breakpoints(frame["file"])

    async def _show_file(self, source: Source, hold: Hold, line: int) -> None:
        try:
            listing = await read_listing(source, hold)
        except Refused as refusal:
            if all(each.id != hold.id for each in source.status.holds):
                return
            listing, self.code.empty_text = None, str(refusal)
        if listing is None or self._listing is None or listing.lines != self._listing.lines:
            self._highlighted = highlight_file(listing.lines if listing else [])
        self._listing = listing
        self.code.show(self._highlighted, line)
        error = hold.values.get("error")
        failure = error and styled((f"{error['type']}: {error['message'][:400]}", "red"))
        change = listing and (notice := listing_notice(listing)) and styled((notice, "yellow"))
        notices = [each for each in (failure, change) if each]
        self._notice.display = bool(notices)
        self._notice.update(Text("\n").join(notices))

    def _mark_breakpoints(self, file: str) -> None:
        self.code.breaks = {}
        for each in armed(self.debugger):
            if (place := parsed_breakpoint(each.id, each.spec).place) is not None and place.names(file):
                self.code.breaks.setdefault(place.line, []).append(each.id)
        self.code.refresh()

    @property
    def place(self) -> str | None:
        """The `FILE:LINE` of the cursor, while the pane shows."""
        if not self.display or self._listing is None or self.code.cursor_row is None:
            return None
        return f"{self._listing.file}:{self.code.cursor_row + 1}"

    def toggle_line(self) -> str:
        """The console line that sets a breakpoint on the cursor's line, or deletes the ones it has."""
        if self._listing is None or self.code.cursor_row is None:
            raise Refused("there is no line to break at")
        number, header = self.code.cursor_row + 1, self.debugger.source.history.header
        if existing := self.code.breaks.get(number):
            return "delete " + " ".join(map(str, existing))
        file = PurePath(self._listing.file)
        is_in_its_folder = header is not None and str(file.parent) == header.cwd
        return f"break line {file.name if is_in_its_folder else os.path.join(*file.parts[-2:])}:{number}"

    def selected_value(self) -> Json:
        if self.variables.has_focus:
            return self.variables.selected[1]
        return ABSENT if self.code.cursor_row is None else self.code.lines[self.code.cursor_row].plain.strip()
