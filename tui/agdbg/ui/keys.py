"""The keys that work in every pane: those of the console's commands, and the screen's own. Each can be remapped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from textual import events
from textual.keys import Keys

from agdbg.console.debugger import Debugger
from agdbg.console.program import has_keeper
from agdbg.console.registry import COMMANDS, is_live
from agdbg.model.agents import group_around
from agdbg.ui.editor import has_a_place
from agent_hook.errors import Refused
from agent_hook.protocol.paths import suggest

_FIXED = {"enter", "escape", "tab", "shift+tab", "backspace", "space", " ", "ctrl+c", "ctrl+q"}
_FIXED |= {"up", "down", "left", "right", "home", "end", "pageup", "pagedown"}
_AS_A_KEY = {
    "continue": "Let the selected hold go on.",
    "edit": "Edit the held call's arguments or result, or the state.",
    "select": "Select the next hold.",
}
_NAMED = {key.value for key in Keys}


@dataclass(frozen=True)
class Key:
    name: str
    """What the settings and the footer call it."""
    presses: tuple[str, ...]
    """Characters, or names such as `ctrl+p`."""
    action: str
    summary: str
    applies: Callable[[Debugger], object] = lambda debugger: True
    in_footer: bool = True
    is_command: bool = False

    @property
    def label(self) -> str:
        return self.presses[0] if self.presses else ""


def _command(name: str, word: str | None = None, *, in_footer: bool = True) -> Key:
    command = COMMANDS[name]
    assert command.key is not None
    summary = _AS_A_KEY.get(name) or command.summary.partition(". ")[0].removesuffix(".") + "."
    return Key(word or name, (command.key,), f"command({name!r})", summary, command.applies, in_footer, True)


def _has_run(debugger: Debugger) -> object:
    return debugger.run


def _has_model_calls(debugger: Debugger) -> object:
    return debugger.run and any(run.model_calls for run in debugger.run.lineage())


def _is_in_a_group(debugger: Debugger) -> object:
    return debugger.entry and (debugger.source.outline.followed or group_around(debugger.entry))


def _has_plumbing(debugger: Debugger) -> object:
    return debugger.current and debugger.current.outline.plumbing_count


def _has_matches(debugger: Debugger) -> object:
    return debugger.matches


_MOVES = {"down": "j", "up": "k", "left": "h", "right": "l", "first": "g", "last": "G"}
_MOVE_KEYS = {"first": "home", "last": "end"}
_PANES = ("diagram", "timeline", "calls", "state", "prompt", "source")

KEYS = [
    Key("now", (".",), "now", "Return from the past, and follow the agent.", lambda d: d.cursor or d.pinned_run),
    _command("send", "answer"),
    _command("reload"),
    *map(_command, ("start", "load")),
    *map(_command, ("take", "live", "continue", "keep", "pick")),
    *map(_command, ("step", "into", "edit", "next", "finish", "retry", "pause")),
    *map(_command, ("up", "down"), ("frame-up", "frame-down")),
    Key("editor", ("v",), "editor", "Open the held code in $EDITOR.", has_a_place),
    _command("select", "next-hold"),
    Key("next-match", ("]",), "match(1)", "Go to the next match, or piece of evidence.", _has_matches),
    Key("previous-match", ("[",), "match(-1)", "Go to the match before.", _has_matches, in_footer=False),
    _command("findings"),
    Key("conversation", ("m",), "conversation", "Read the run or the sub-agent as a conversation.", _has_model_calls),
    Key("follow", ("=",), "follow", "Show only the selected sub-agent or subgraph, or all again.", _is_in_a_group),
    _command("export"),
    _command("fork"),
    Key("break", ("b",), "toggle_breakpoint", "Toggle a breakpoint on the selected node, call or line.", is_live),
    Key("console", (":",), "type('')", "Type a command."),
    Key("find", ("/",), "type('find ')", "Search the history.", _has_run),
    Key("output", ("o",), "output", "Show the program's output, and type into its input.", has_keeper),
    Key("all-rows", ("*",), "all_rows", "Show or hide middleware, wrappers and HTTP log lines.", _has_plumbing),
    Key("zoom", ("z", "ctrl+f"), "zoom", "Fill the screen with the focused pane, or go back."),
    Key("usage", ("u",), "usage", "Show the run's calls, tokens and cost, and its context's size.", _has_run),
    Key("runs", ("r",), "runs", "Switch between runs and processes."),
    Key("tree", ("t",), "tree", "Show the state as a tree, or as a diff.", _has_run),
    Key("copy", ("y",), "copy", "Copy the selected value.", _has_run),
    _command("where", in_footer=False),
    Key("theme", ("ctrl+t",), "change_theme", "Choose the colours. The choice is remembered.", in_footer=False),
    *(
        Key(name, (str(at + 1),), f"pane({at})", f"Go to the {name}.", in_footer=False)
        for at, name in enumerate(_PANES)
    ),
    *(Key(way, (press,), f"move({_MOVE_KEYS.get(way, way)!r})", "", in_footer=False) for way, press in _MOVES.items()),
    Key("menu", ("ctrl+p",), "menu", "Search everything that applies now.", in_footer=False),
    Key("help", ("?", "f1"), "help", "Help for the focused pane, then all keys and commands.", in_footer=False),
    Key("quit", ("q",), "leave", "Quit. It asks first if the agent is held or has breakpoints.", in_footer=False),
]


class Keymap:
    def __init__(self, remapped: Mapping[str, str | Sequence[str]]) -> None:
        """Raises `Refused` for an unknown name or key, and for a key that two actions would share."""
        self.keys = {key.name: key for key in KEYS}
        for name, given in remapped.items():
            if name not in self.keys:
                raise Refused(f"there is no action called {name}{suggest(name, self.keys)}")
            presses = tuple(filter(None, [given] if isinstance(given, str) else given))
            for press in presses:
                if press in _FIXED:
                    raise Refused(f"{name}: {press!r} has a fixed meaning")
                if len(press) > 1 and press not in _NAMED:
                    raise Refused(f"{name}: {press!r} is neither a character nor a key such as ctrl+n or f5")
            self.keys[name] = replace(self.keys[name], presses=presses)
        self._by_press: dict[str, Key] = {}
        for key in self.keys.values():
            for press in key.presses:
                if (other := self._by_press.setdefault(press, key)) is not key:
                    raise Refused(f'{press} is the key of both {other.name} and {key.name}; give one another, or ""')

    def find(self, event: events.Key) -> Key | None:
        return self._by_press.get(event.key) or self._by_press.get(event.character or "")

    def label(self, name: str) -> str:
        """What to press, for a sentence."""
        return self.keys[name].label or f"{name} in the menu"
