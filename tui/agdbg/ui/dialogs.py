"""The dialogs: a list to choose from, the JSON editor, and a page to read."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static, TextArea
from textual.widgets.option_list import Option

from agdbg.text.document import Line, highlight
from agdbg.text.safe import styled, styled_lines
from agdbg.ui.document_view import DocumentView
from agdbg.ui.pane import set_titles
from agent_hook.errors import Refused
from agent_hook.protocol.printable import printable

_LONGEST_LINE_HIGHLIGHTED = 4000


def _frame(title: str, keys: str) -> Vertical:
    frame = Vertical(classes="dialog")
    set_titles(frame, styled(title[:200]), styled(keys))
    return frame


class ChoiceDialog(ModalScreen[int | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def __init__(
        self,
        title: str,
        options: Sequence[Text],
        *,
        question: str = "",
        keys: str = "",
        headings: Iterable[int] = (),
        start: int = 0,
    ) -> None:
        """`keys` has a letter for each option, which chooses it at once."""
        super().__init__()
        self._heading, self._question, self._keys, self._start = title, question, keys, start
        not_choosable = set(headings)
        self._options = OptionList(
            *(Option(text, disabled=index in not_choosable) for index, text in enumerate(options))
        )

    def compose(self) -> ComposeResult:
        with _frame(self._heading, "enter chooses · esc cancels"):
            if self._question:
                yield Static(Content(printable(self._question)), id="question")
            yield self._options

    def on_mount(self) -> None:
        self._options.highlighted = self._start

    def on_key(self, event: events.Key) -> None:
        if len(event.key) == 1 and event.key in self._keys:
            self.dismiss(self._keys.index(event.key))
        elif event.key in ("j", "k"):
            (self._options.action_cursor_down if event.key == "j" else self._options.action_cursor_up)()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


def _escaped_if_unsafe(character: str) -> str:
    return character if printable(character) == character else f"\\u{ord(character):04x}"


class JsonArea(TextArea):
    """Highlighted by Pygments, line by line, so that it needs no tree-sitter."""

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if len(line) <= _LONGEST_LINE_HIGHLIGHTED and printable(line.plain) == line.plain:
            line.spans = highlight(line.plain).spans
        return line


class EditorDialog(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(False)", priority=True),
        Binding("ctrl+s", "apply"),
    ]

    def __init__(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> None:
        super().__init__()
        self._heading, self._apply = title, apply
        # JSON's own escapes show what a terminal would otherwise obey.
        text = re.sub(r"[^\n -~]", lambda found: _escaped_if_unsafe(found[0]), text)
        self.area = JsonArea(text, show_line_numbers=True, soft_wrap=True, highlight_cursor_line=False)
        self.problem = Static(id="problem")

    def compose(self) -> ComposeResult:
        with _frame(self._heading, "ctrl+s applies · esc cancels") as frame:
            frame.styles.height = max(10, self.area.document.line_count + 7)
            yield self.area
            yield self.problem

    def on_mount(self) -> None:
        row = min(1, self.area.document.line_count - 1)
        line = self.area.document[row].removesuffix(",")
        self.area.cursor_blink = False
        self.area.move_cursor((row, len(line) - line.endswith('"')))

    async def action_apply(self) -> None:
        try:
            json.loads(self.area.text)
            await self._apply(self.area.text)
        except json.JSONDecodeError as error:
            self.area.move_cursor((error.lineno - 1, error.colno - 1))
            self._complain(f"not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}")
        except Refused as refusal:
            self._complain(str(refusal))
        else:
            self.dismiss(True)

    def _complain(self, message: str) -> None:
        self.problem.update(Content("\n".join(line.plain for line in styled_lines(f"✗ {message}"))))


class PageDialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark", "dismiss(None)")]

    def __init__(self, title: str, lines: Iterable[Line]) -> None:
        super().__init__()
        self._heading, self._lines = title, lines

    def compose(self) -> ComposeResult:
        with _frame(self._heading, "↑↓ scroll · esc closes"):
            yield DocumentView()

    def on_mount(self) -> None:
        self.query_one(DocumentView).show(self._lines)
