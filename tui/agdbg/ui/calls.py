"""The tool calls, and everything about the selected call."""

import bisect
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from agdbg.console.debugger import Debugger
from agdbg.model.entries import Entry
from agdbg.model.payloads import Payload
from agdbg.sources.source import Source
from agdbg.text import units
from agdbg.text.details import details
from agdbg.text.document import highlight
from agdbg.text.safe import styled
from agdbg.text.summaries import arguments_text, tool_name
from agdbg.ui.document_view import DocumentView
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import Pane
from agdbg.ui.timeline import status_mark
from agent_hook.protocol.values import ABSENT, Json


class CallList(LineList):
    def __init__(self, debugger: Debugger) -> None:
        super().__init__()
        self.debugger = debugger
        self._source = Source("")
        self._calls: list[Entry] = []
        self._shown: object = None
        self._before_cursor = 0

    def sync(self) -> None:
        debugger, entry = self.debugger, self.debugger.entry
        self._source = debugger.current or self._source
        self._calls = self._source.history.tool_calls
        self.set_row_count(len(self._calls))
        count = bisect.bisect_right(self._calls, entry.seq, key=lambda call: call.seq) if entry else 0
        self.cursor_row = count - 1 if count and self._calls[count - 1] is entry else None
        self._before_cursor = count
        if (entry, self.size) != self._shown:
            self._shown = entry, self.size
            self.show_row(max(0, count - 1))

    def on_resize(self) -> None:
        self.sync()

    def row(self, index: int) -> Text:
        call, source = self._calls[index], self._source
        took = styled((f" {units.duration(call.worked(source.now)):>5}" * source.history.is_timed, "dim"))
        room = self.width - took.cell_len - 4
        name = tool_name(source.history, call, max(min(20, room), room * 3 // 5))
        arguments = arguments_text(source.history, Payload(source.history, call), room - len(name))
        line = styled(status_mark(source, call), " ", (name, "bold"), highlight(f"({arguments})", "python"))
        line.truncate(max(1, self.width - took.cell_len), overflow="ellipsis", pad=True)
        return line + took

    def action_move(self, rows: int) -> None:
        if self.cursor_row is None:  # The cursor is between two tool calls.
            self.cursor_row = self._before_cursor - (rows > 0)
        super().action_move(rows)

    def choose(self, index: int) -> None:
        self.cursor_row = index
        self.debugger.switch_to(self._source)
        self._source.outline.reveal(self._calls[index])
        self.debugger.look_at(self._calls[index])


class CallsPane(Pane, Vertical):
    TITLE_WORD = "Tool calls"
    ABOUT = "Every tool call, and below them all about the selected entry. A model call reads as a conversation."
    KEYS: ClassVar[list[tuple[str, str]]] = [
        ("↑↓", "move or scroll"),
        ("tab", "from the list to the call"),
        ("enter", "read the call in full"),
    ]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "app.read_in_full")]

    def __init__(self, debugger: Debugger) -> None:
        super().__init__(classes="pane follows-cursor")
        self.debugger = debugger
        self.calls = CallList(debugger)
        self.details = DocumentView(id="details")
        self.details.empty_text = "The arguments and result of the selected call appear here."
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self.calls
        yield self.details

    def on_resize(self) -> None:
        self.sync()

    def focus_pane(self) -> None:
        self.screen.set_focus(self.calls if self.calls.row_count else self.details, scroll_visible=False)

    def sync(self) -> None:
        source, entry = self.debugger.current, self.debugger.entry
        self.calls.sync()
        self.calls.display = bool(self.calls.row_count)
        self.calls.styles.height = min(self.calls.row_count, max(2, min(8, self.size.height // 3)))
        self.detail = styled(str(self.calls.row_count or ""))
        if source is None or entry is None:
            self._shown = None
            self.details.show([])
            return
        hold, finding = source.hold_at(entry), source.history.findings.get(entry)
        version = (
            entry,
            entry.end_seq,
            len(entry.chunks or ()),
            len(entry.children),
            entry.kind == "model" and [(each.end_seq, each.tokens) for each in entry.children],
            hold and id(hold),
            finding and finding.updated,
            source.history.has_all_findings,
            source.history.prices.version,
            entry.kind in ("run", "summary") and (self.size.width, entry.run and entry.run.test_outcome),
        )
        if version != self._shown:
            self._shown = version
            self.details.show(details(source.history, entry, hold, self.size.width - 1), entry)

    def selected_value(self) -> Json:
        entry = self.debugger.entry
        if entry is None:
            return ABSENT
        scope = self.debugger.scope()
        return scope.get("args", ABSENT) if self.calls.has_focus else scope.get("result", scope.get("args", ABSENT))
