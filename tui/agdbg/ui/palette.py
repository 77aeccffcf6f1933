"""The menu: the commands and the screen's own actions that apply now, searched as you type."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.fuzzy import Matcher
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from agdbg.console.debugger import Debugger
from agdbg.console.registry import COMMANDS, GROUPS
from agdbg.text.safe import styled
from agdbg.ui.dialogs import Dialog, frame
from agdbg.ui.keys import Keymap


class Offer(NamedTuple):
    name: str
    press: str
    summary: str
    action: str


def offers(debugger: Debugger, keymap: Keymap) -> Iterator[Offer]:
    keys = {key.action: key for key in keymap.keys.values() if key.summary and key.applies(debugger)}
    by_name = {key.name: key for key in keys.values()}
    for command in sorted(COMMANDS.values(), key=lambda each: (each.key is None, GROUPS.index(each.group))):
        if command.applies(debugger) and command.name not in ("help", "find", "usage", "runs"):  # Those have keys.
            needs_words = " " in command.usage and command.usage.split()[1][0] != "["
            action = f"type({command.name + ' '!r})" if needs_words else f"command({command.name!r})"
            press = keys[action].label if action in keys else ""
            yield Offer(command.name + " …" * needs_words, press, command.summary, action)
    for key in by_name.values():
        if not key.is_command and key.name != "menu":
            yield Offer(key.name.replace("-", " "), key.label, key.summary, key.action)


class Palette(Dialog[str]):
    """Closes with the chosen action."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)"),
        Binding("down,ctrl+n", "list('cursor_down')"),
        Binding("up,ctrl+p", "list('cursor_up')"),
        Binding("pagedown", "list('page_down')"),
        Binding("pageup", "list('page_up')"),
    ]

    def __init__(self, offered: list[Offer]) -> None:
        super().__init__()
        self._offered = self._shown = offered
        self._query: str | None = None
        self._input = Input(placeholder="type to search", compact=True)
        self._list = OptionList()
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with frame("What applies now", ("enter runs", ""), ("esc closes", "dismiss(None)")):
            yield self._input
            yield self._list

    def on_mount(self) -> None:
        self._search()

    def _search(self) -> None:
        query = self._input.value.strip().lower()
        if query == self._query:
            return
        self._query, matcher = query, Matcher(query)

        def rank(offer: Offer) -> float:
            is_start = offer.name.startswith(query)
            return 1000 * is_start + matcher.match(offer.name) + 0.01 * (query in offer.summary.lower())

        self._shown = sorted(filter(rank, self._offered), key=rank, reverse=True) if query else self._offered
        self._list.set_options(
            Option(styled((f"{each.name:<15}", "bold"), (f"{each.press:<7}", "yellow"), (each.summary, "dim")))
            for each in self._shown
        )
        if not self._shown:
            self._list.add_option(Option("Nothing that applies now matches.", disabled=True))
        self._list.highlighted = 0 if self._shown else None

    def action_list(self, move: str) -> None:
        getattr(self._list, f"action_{move}")()

    def take_text(self, text: str) -> bool:
        self._input.replace(" ".join(text.splitlines()), *self._input.selection)
        self._search()
        return True

    async def take_key(self, event: events.Key) -> None:
        if event.key != "enter":
            await super().take_key(event)
            self._search()
        elif self._shown and self._list.highlighted is not None:
            self.dismiss(self._shown[self._list.highlighted].action)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(self._shown[event.option_index].action)
