"""The state: what changed, or all of it as a tree."""

import itertools
from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from agdbg.console.debugger import Debugger
from agdbg.model.entries import Run, tokens_between
from agdbg.model.history import History
from agdbg.model.search import other_suspects
from agdbg.text import units
from agdbg.text.changes import diff_lines
from agdbg.text.document import Line, highlight
from agdbg.text.safe import styled
from agdbg.text.summaries import title
from agdbg.text.values import preview
from agdbg.ui.document_view import DocumentView
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import Pane
from agent_hook.protocol.changes import changes
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_object

_NO_STATE = "Changes appear here once the run has a state: state= of agent_hook.run, or a model's message list."


def changed_paths(old: Json, new: Json) -> set[Path]:
    """With those that lead to them."""
    return {change.path[:length] for change in changes(old, new) for length in range(1, len(change.path) + 1)}


def _doubt(history: History, run: Run, seq: int) -> list[Line]:
    others = other_suspects(history, run, run.states[run.state_index(seq)])
    names = ", ".join(f"{title(each)} ({each.seq})" for each in others[:3]) + ", …" * (len(others) > 3)
    return [Line(f"may be the work of {names}", "yellow")] if others else []


class StateTree(LineList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,enter", "toggle_open"),
        Binding("right", "open"),
        Binding("left", "close"),
    ]
    empty_text = _NO_STATE

    def __init__(self) -> None:
        super().__init__()
        self._state: Json = ABSENT
        self._changed: set[Path] = set()
        self._open: set[Path] = set()
        self._rows: list[tuple[Path, Json, str | None]] = []
        """A path and its value; for an opened string, also one row of its text."""

    def show(self, state: Json, changed: set[Path]) -> None:
        self._state, self._changed = state, changed
        self._rebuild()

    def on_resize(self) -> None:
        self._rebuild()

    @property
    def selected(self) -> tuple[Path, Json]:
        return ((), ABSENT) if self.cursor_row is None or not self._rows else self._rows[self.cursor_row][:2]

    def _rebuild(self) -> None:
        path = self.selected[0]
        self._rows = list(self._walk(self._state, ()))
        self.set_row_count(len(self._rows))
        same_path = (index for index, row in enumerate(self._rows) if row[0] == path)
        self.cursor_row = next(same_path, min(self.cursor_row or 0, len(self._rows) - 1)) if self._rows else None

    def _walk(self, value: Json, path: Path) -> Iterator[tuple[Path, Json, str | None]]:
        for key, child in children(value):
            place = (*path, key)
            yield place, child, None
            if place in self._open and isinstance(child, str):
                for line in (Line(text, indent=2 * len(place) + 2) for text in child[:200_000].split("\n")):
                    plain = line.plain
                    yield from ((place, child, plain[start:end]) for start, end in line.wrap(self.size.width - 1))
            elif place in self._open:
                yield from self._walk(child, place)

    def _opens(self, value: Json) -> bool:
        if isinstance(value, str):
            return "\n" in value or len(value) > 24
        return bool(value) and (is_object(value) or isinstance(value, list))

    def row(self, index: int) -> Text:
        path, value, text = self._rows[index]
        indent = "  " * (len(path) - 1)
        if text is not None:
            return styled(indent, "    ", (text, "green"))
        is_open = path in self._open and self._opens(value)
        label = path[-1] if isinstance(path[-1], str) else f"[{path[-1]}]"
        noun = "character" if isinstance(value, str) else "key" if isinstance(value, dict) else "item"
        return styled(
            indent,
            ("▾ " if is_open else "▸ " if self._opens(value) else "  ", "dim"),
            (label, "blue"),
            ("*", "bold yellow") if path in self._changed else " ",
            " ",
            (units.plural(len(value), noun), "dim") if is_open else highlight(preview(value, max(10, self.width))),
        )

    def activate(self) -> None:
        self.action_toggle_open()

    def action_toggle_open(self) -> None:
        path, value = self.selected
        if self._opens(value):
            self._open ^= {path}
            self._rebuild()

    def action_open(self) -> None:
        if self.selected[0] not in self._open:
            self.action_toggle_open()

    def action_close(self) -> None:
        path = self.selected[0]
        if path in self._open:
            self.action_toggle_open()
        elif len(path) > 1:
            self.choose(next(index for index, row in enumerate(self._rows) if row[0] == path[:-1]))
        self.show_row(self.cursor_row or 0)


class StatePane(Pane, Vertical):
    TITLE_WORD = "State"
    ABOUT = "What the selected call changed in the run's state, or the whole state as a tree."
    KEYS: ClassVar[list[tuple[str, str]]] = [("↑↓", "scroll or move"), ("space, ← →", "open or close, in the tree")]
    MARKS: ClassVar[list[tuple[str, str]]] = [
        ("+ - ~", "added, removed, changed"),
        ("[-a-]{+b+}", "the words of a string that changed"),
        ("*", "changed, in the tree"),
    ]

    def __init__(self, debugger: Debugger) -> None:
        super().__init__(classes="pane follows-cursor")
        self.debugger = debugger
        self.diff_view = DocumentView()
        self.diff_view.empty_text = _NO_STATE
        self.tree_view = StateTree()
        self.tree_view.display = False
        self._shown: object = None
        self._state: Json = ABSENT

    def compose(self) -> ComposeResult:
        yield self.diff_view
        yield self.tree_view

    def on_resize(self) -> None:
        self.sync()

    def focus_pane(self) -> None:
        self.screen.set_focus(self.tree_view if self.tree_view.display else self.diff_view, scroll_visible=False)

    def toggle_tree(self) -> None:
        self.diff_view.display, self.tree_view.display = self.tree_view.display, self.diff_view.display
        self.sync()

    def sync(self) -> None:
        debugger, run = self.debugger, self.debugger.run
        if run is None or not (run.states or debugger.comparison):
            self._shown, self._state, self.detail = None, ABSENT, styled()
            self.diff_view.show([])
            self.tree_view.show(ABSENT, set())
            return
        first, second = debugger.comparison or ((run, seq) for seq in debugger.change_in(run))
        version = first, second, self.tree_view.display, self.size
        if version == self._shown:
            return
        self._shown, history = version, debugger.source.history
        old, self._state = history.state(*first), history.state(*second)
        if self.tree_view.display:
            self.detail = styled(f"at {second[1]}")
            self.tree_view.show(self._state, changed_paths(old, self._state))
            return
        self.detail = styled(f"{first[1] or 'start'} → {second[1]}")
        # The changes share the pane's rows, and each gets at least two.
        rows = max(2, (self.size.height - 2) // max(1, sum(1 for _ in itertools.islice(changes(old, self._state), 9))))
        lines = diff_lines(old, self._state, tokens_between(first, second), max(40, rows * (self.size.width - 8) - 14))
        shown = list(lines)
        doubt = [] if debugger.comparison or not shown else _doubt(history, *second)
        self.diff_view.show(doubt + shown or [Line("no change", "dim")], (first, second))

    def selected_value(self) -> Json:
        return self.tree_view.selected[1] if self.tree_view.display else self._state
