"""The keys that work in every pane: those of the console's commands, and the screen's own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agdbg.console.debugger import Debugger
from agdbg.console.program import has_keeper
from agdbg.console.registry import COMMANDS, GROUPS, is_live
from agdbg.text.document import Line, rule
from agdbg.text.safe import styled
from agdbg.ui.pane import Pane


@dataclass(frozen=True)
class Key:
    character: str
    word: str
    action: str
    summary: str
    applies: Callable[[Debugger], object] = lambda debugger: True
    """Whether the footer offers it."""


def _never(debugger: Debugger) -> bool:
    return False


def _command_key(name: str, word: str | None = None, *, in_footer: bool = True) -> Key:
    command = COMMANDS[name]
    assert command.key is not None
    return Key(
        command.key, word or name, f"command({name!r})", command.summary, command.applies if in_footer else _never
    )


KEYS = [
    Key(
        ".",
        "now",
        "now",
        "Return from the past, and follow the agent. Esc does too.",
        lambda d: d.cursor or d.pinned_run,
    ),
    _command_key("send", "answer"),
    *map(_command_key, ("take", "live", "continue", "step", "next", "finish", "edit", "retry", "pause")),
    _command_key("select", "next hold"),
    Key(
        "]",
        "next match",
        "match(1)",
        "Go to the next match of find, lineage or blame, or piece of evidence.",
        lambda d: d.matches,
    ),
    Key("[", "previous match", "match(-1)", "Go to the match before.", _never),
    _command_key("fork"),
    _command_key("findings"),
    Key("b", "break", "toggle_breakpoint", "Toggle a breakpoint on the selected node or call.", is_live),
    Key(":", "console", "type('')", "Type a command."),
    Key("/", "find", "type('find ')", "Search the history."),
    Key("o", "output", "output", "Show the program's output, and type into its input.", has_keeper),
    Key("r", "runs", "runs", "Switch between runs and processes."),
    Key("z", "zoom", "zoom", "Fill the screen with the focused pane."),
    Key("t", "tree", "tree", "Show the state as a tree, or as a diff."),
    Key("y", "copy", "copy", "Copy the selected value."),
    _command_key("where", in_footer=False),
    Key("u", "usage", "usage", "Show the run's calls, tokens and cost, and the size of its context.", _never),
    *(Key(str(number), "", f"pane({number - 1})", "", _never) for number in range(1, 6)),
    Key("?", "help", "help", "This page.", _never),
    Key("q", "quit", "leave", "Quit. It asks first if the agent is held or has breakpoints.", _never),
]
BY_CHARACTER = {key.character: key for key in KEYS}


def help_lines(pane: Pane) -> Iterator[Line]:
    def entry(key: str, text: str, width: int = 12) -> Line:
        return Line(text, label=key, label_width=width)

    yield rule(pane.TITLE_WORD)
    yield from (entry(key, text) for key, text in pane.KEYS)
    yield Line("")
    yield rule("Keys in every pane")
    yield from (entry(key.character, key.summary) for key in KEYS if key.word)
    yield entry("tab, 1 to 5", "Go to another pane.")
    yield entry("ctrl+p", "Search the commands that apply now.")
    for group in GROUPS:
        yield Line("")
        yield rule(f"Console: {group}")
        for command in (each for each in COMMANDS.values() if each.group == group):
            yield Line(styled((command.usage, "bold"), (f"  ({command.alias})" if command.alias else "", "dim")))
            yield Line(command.summary, indent=4)
