"""The help page: the focused pane first, then the keys and the console's commands."""

from collections.abc import Iterator

from agdbg.console.debugger import Debugger
from agdbg.console.registry import COMMANDS, GROUPS
from agdbg.text.document import Line, rule
from agdbg.text.safe import styled
from agdbg.ui.keys import Keymap
from agdbg.ui.pane import Pane


def _entry(key: str, text: str) -> Line:
    return Line(text, label=key, label_width=13)


def help_lines(pane: Pane, keymap: Keymap, debugger: Debugger) -> Iterator[Line]:
    def labels(*names: str) -> str:
        return " ".join(keymap.keys[name].label for name in names)

    yield rule(pane.TITLE_WORD)
    yield Line(pane.ABOUT)
    yield Line("")
    yield from (_entry(key, text) for key, text in pane.KEYS)
    yield from [Line("")] if pane.MARKS else []
    yield from (Line(text, "dim", label=mark, label_width=13) for mark, text in pane.MARKS)
    yield Line("")
    keys = [key for key in keymap.keys.values() if key.summary and key.presses and not key.action.startswith("pane(")]
    yield rule("Keys that apply now")
    yield from (_entry(", ".join(key.presses), key.summary) for key in keys if key.applies(debugger))
    yield _entry(labels("down", "up", "left", "right"), "As the arrow keys.")
    yield _entry(labels("first", "last"), "To the first row, or the last.")
    yield _entry(f"tab, {labels('diagram')} to {labels('source')}", "Go to another pane.")
    yield _entry("mouse", "Click a row, a node, a tab or a key of the footer. Double-click a title to zoom.")
    yield Line("")
    yield rule("Keys for other times")
    yield from (_entry(", ".join(key.presses), key.summary) for key in keys if not key.applies(debugger))
    for group in GROUPS:
        yield Line("")
        yield rule(f"Console: {group}")
        for command in (each for each in COMMANDS.values() if each.group == group):
            yield Line(styled((command.usage, "bold"), (f"  ({command.alias})" if command.alias else "", "dim")))
            yield Line(command.summary, indent=4)
