"""The dialog that lists a request's messages."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from agdbg.text.details import ROLE_STYLES
from agdbg.text.safe import styled
from agdbg.ui.dialogs import Dialog, frame, move_highlight
from agent_hook.protocol.printable import printable

_ACTIONS = (("enter", "edit"), ("a", "add"), ("d", "drop"), ("u", "undo"), ("J", "json"))


class MessageList(Dialog[tuple[str, int]]):
    """It ends with what to do, and to which row."""

    DEFAULT_CSS = "MessageList OptionList { text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss(None)")]

    def __init__(self, title: str, rows: list[tuple[str, str]], start: int, problem: str) -> None:
        super().__init__()
        self._heading, self._start, self._problem = title, min(start, len(rows) - 1), problem
        self._options = OptionList(
            *(styled((f"{role:<10} ", ROLE_STYLES.get(role, "bold")), text) for role, text in rows)
        )

    def compose(self) -> ComposeResult:
        labelled = ((f"{key} {action}", f"do({action!r})") for key, action in _ACTIONS)
        with frame(self._heading, *labelled, ("esc closes", "dismiss(None)")):
            yield self._options
            if self._problem:
                yield Static(Content(printable(f"✗ {self._problem}")), id="problem")

    def on_mount(self) -> None:
        self._options.highlighted = self._start if self._start >= 0 else None

    def action_do(self, action: str) -> None:
        self.dismiss((action, self._options.highlighted or 0))

    async def take_key(self, event: events.Key) -> None:
        if action := dict(_ACTIONS).get("enter" if event.key == "e" else event.key):
            self.action_do(action)
        elif not move_highlight(self._options, event.key):
            await super().take_key(event)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.action_do("edit")
