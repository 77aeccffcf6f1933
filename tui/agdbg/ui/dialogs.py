"""The dialogs: a list to choose from, the editor, and a page to read."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static, TextArea
from textual.widgets.option_list import Option

from agdbg.own_editor import edit_in_own_editor
from agdbg.text.document import Line, highlight
from agdbg.text.safe import styled, styled_lines
from agdbg.ui.clicks import action_under, clickable
from agdbg.ui.document_view import DocumentView
from agdbg.ui.pane import set_titles
from agent_hook.errors import Refused
from agent_hook.protocol.printable import printable

_LONGEST_LINE_HIGHLIGHTED = 4000
T = TypeVar("T")


def buttons(*labelled: tuple[str, str]) -> Text:
    """Each label with the screen's action that a click on it runs, if any."""
    return styled((" · ", "dim")).join(clickable(styled(label), action) for label, action in labelled)


def frame(title: str, *labelled: tuple[str, str]) -> Vertical:
    box = Vertical(classes="dialog")
    set_titles(box, styled(title[:200]), buttons(*labelled))
    return box


class Dialog(ModalScreen[T | None]):
    closes_on_a_click_outside = True
    closes_on_ctrl_c = True

    def __init__(self) -> None:
        super().__init__()
        self.is_ready = asyncio.Event()
        """For keys: it is mounted, and has chosen its focus."""

    def on_screen_resume(self) -> None:
        self.is_ready.set()

    def take_text(self, text: str) -> bool:
        """What was typed or pasted. False where there is nothing to type into."""
        return False

    async def take_key(self, event: events.Key) -> None:
        is_typed = event.is_printable and self.take_text(event.character or "")
        if event.key == "ctrl+c" and self.closes_on_ctrl_c:
            self.dismiss(None)
        elif not is_typed and (active := self.active_bindings.get(event.key)):
            await self.app.run_action(active.binding.action, active.node)

    async def on_click(self, event: events.Click) -> None:
        event.stop()
        if not self.is_active:  # The second click of a double one.
            return
        if action := action_under(event):
            await self.run_action(action)
        elif self.closes_on_a_click_outside and not self.query_one(".dialog").region.contains_point(
            event.screen_offset
        ):
            self.dismiss(None)


def move_highlight(options: OptionList, key: str) -> bool:
    """Whether the key is one of those that move as in vi."""
    if move := {"j": "cursor_down", "k": "cursor_up", "g": "first", "G": "last"}.get(key):
        getattr(options, f"action_{move}")()
    return move is not None


class ChoiceDialog(Dialog[int]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss(None)")]
    preview: Callable[[int], object] | None = None
    """Hears of each option that the highlight moves to."""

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
        with frame(self._heading, ("enter chooses", ""), ("esc cancels", "dismiss(None)")):
            if self._question:
                yield Static(Content(printable(self._question)), id="question")
            yield self._options

    def on_mount(self) -> None:
        self._options.highlighted = self._start

    async def take_key(self, event: events.Key) -> None:
        if len(event.key) == 1 and event.key in self._keys:
            self.dismiss(self._keys.index(event.key))
        elif event.key != "enter":
            if not move_highlight(self._options, event.key):
                await super().take_key(event)
        elif (option := self._options.highlighted_option) and not option.disabled:
            self.dismiss(self._options.highlighted)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if self.preview is not None and self.is_active:
            self.preview(event.option_index)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(event.option_index)


def _escaped_if_unsafe(character: str) -> str:
    return character if printable(character) == character else f"\\u{ord(character):04x}"


def _safe_to_show(text: str) -> str:
    """JSON's own escapes show what a terminal would otherwise obey."""
    return re.sub(r"[^\n\t -~]", lambda found: _escaped_if_unsafe(found[0]), text)


class JsonArea(TextArea):
    """Highlighted by Pygments, line by line, so that it needs no tree-sitter."""

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if len(line) <= _LONGEST_LINE_HIGHLIGHTED and printable(line.plain) == line.plain:
            line.spans = highlight(line.plain).spans
        return line


class EditorDialog(Dialog[bool]):
    closes_on_a_click_outside = closes_on_ctrl_c = False  # A slip must not cost what was typed.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(False)", priority=True),
        Binding("ctrl+s", "apply"),
        Binding("ctrl+g", "own_editor"),
        Binding("enter", "new_line"),
    ]

    def __init__(
        self, title: str, text: str, apply: Callable[[str], Awaitable[object]], *, is_json: bool = True
    ) -> None:
        super().__init__()
        self._heading, self._apply, self._is_json = title, apply, is_json
        area = JsonArea if is_json else TextArea
        self.area = area(_safe_to_show(text), show_line_numbers=True, soft_wrap=True, highlight_cursor_line=False)
        self.problem = Static(id="problem")

    def compose(self) -> ComposeResult:
        ways = ("ctrl+s applies", "apply"), ("ctrl+g $EDITOR", "own_editor"), ("esc cancels", "dismiss(False)")
        with frame(self._heading, *ways) as box:
            box.styles.height = max(10, sum(1 + len(line) // 60 for line in self.area.document.lines) + 7)
            yield self.area
            yield self.problem

    def on_mount(self) -> None:
        """The cursor begins at the first value, or where that is a list or an object, in the first empty text."""
        lines = [each.removesuffix(",") for each in self.area.document.lines]
        blanks = (at for at, each in enumerate(lines) if each.endswith(' ""') and at and lines[1].endswith(("[", "{")))
        line = lines[row := next(blanks, min(1, len(lines) - 1))]
        self.area.cursor_blink = False
        self.area.move_cursor((row, len(line) - line.endswith('"')) if self._is_json else (0, 0))

    def take_text(self, text: str) -> bool:
        self.area.replace(text, *self.area.selection, maintain_selection_offset=False)
        return True

    def action_new_line(self) -> None:
        self.take_text("\n")

    def action_own_editor(self) -> None:
        """What comes back is shown here, and is applied like anything that was typed."""
        try:
            with self.app.suspend():
                try:
                    edited = edit_in_own_editor(self.area.text, ".json" if self._is_json else ".md")
                except Refused as refusal:  # Textual takes the terminal back only if the block ends well.
                    edited = self.area.text
                    self._complain(str(refusal))
        except SuspendNotSupported:
            self._complain("this terminal cannot be lent to another program")
        else:
            self.area.replace(_safe_to_show(edited), (0, 0), self.area.document.end)

    async def action_apply(self) -> None:
        try:
            if self._is_json:
                json.loads(self.area.text)
            await self._apply(self.area.text)
        except json.JSONDecodeError as error:
            self.area.move_cursor((error.lineno - 1, error.colno - 1))
            problem = error.msg.removesuffix(" at")
            self._complain(f"not valid JSON: {problem} at line {error.lineno}, column {error.colno}")
        except Refused as refusal:
            self._complain(str(refusal))
        else:
            self.dismiss(True)

    def _complain(self, message: str) -> None:
        self.problem.update(Content("\n".join(line.plain for line in styled_lines(f"✗ {message}"))))


class PageDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark,f1", "dismiss(None)"),
        Binding("space", "page"),
    ]

    def __init__(self, title: str, lines: Iterable[Line]) -> None:
        super().__init__()
        self._heading, self._lines = title, lines

    def compose(self) -> ComposeResult:
        with frame(self._heading, ("↑↓ scroll", ""), ("esc closes", "dismiss(None)")):
            yield DocumentView()

    def on_mount(self) -> None:
        self.query_one(DocumentView).show(self._lines)

    def replace(self, lines: Iterable[Line]) -> None:
        self._lines = list(lines)
        for view in self.query(DocumentView):  # There is none before the dialog opens, or once it is closed.
            view.show(self._lines)

    def action_page(self) -> None:
        self.query_one(DocumentView).action_page(1)
