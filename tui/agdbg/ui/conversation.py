"""One agent's conversation, across the whole screen. Only the turns around the cursor are ever read."""

import itertools
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from agdbg.model.agents import agent_at, model_calls_in
from agdbg.model.entries import NOW, Entry
from agdbg.model.history import History
from agdbg.model.turns import turns
from agdbg.text.conversation import Block, agent_block, turn_blocks
from agdbg.text.document import Line
from agdbg.text.names import agent_name
from agdbg.text.safe import styled
from agdbg.ui import faults
from agdbg.ui.dialogs import Dialog, frame
from agdbg.ui.line_list import LineList
from agent_hook.errors import Refused

_TURNS_READ_AT_ONCE = 8
_MOST_TURNS_KEPT = 80
_REFRESH_SECONDS = 0.5


class _Row(NamedTuple):
    turn: Entry
    number: int
    """Of its block in the turn."""
    offset: int
    """In its block."""
    block: Block
    line: Line
    span: tuple[int, int]


class ConversationView(LineList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_fold"),
        Binding("enter", "open"),
        Binding("right,l", "toggle_fold(True)"),
        Binding("left,h", "toggle_fold(False)"),
    ]

    def __init__(self, history: History, agent: Entry, start: int, branch: int | None) -> None:
        super().__init__()
        self._history, self._agent, self._start, self._branch = history, agent, start, branch
        self._turns: list[Entry] = []
        self._rows: list[_Row] = []
        self._unfolded: set[tuple[Entry, int]] = set()
        self._made: dict[Entry, tuple[object, list[_Row]]] = {}
        self._seen_seq = history.last_seq

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._follow_agent)

    def on_resize(self) -> None:
        with faults.contained([]):
            if self._turns:
                self._lay_out()
            else:
                self._go_to(self._start)

    def _beyond(self, turn: Entry, direction: int, count: int = _TURNS_READ_AT_ONCE) -> list[Entry]:
        seq = next(model_calls_in(turn), turn).seq + (direction > 0)
        return list(itertools.islice(turns(self._agent, seq, direction, self._branch), count))

    def _own_call(self, turn: Entry, direction: int) -> Entry | None:
        found = turns(self._agent, turn.seq + (direction > 0), direction, self._branch)
        return next((each for each in found if each.kind == "model"), None)

    def _go_to(self, seq: int) -> None:
        """To the turn that was the latest at that moment."""
        near = itertools.chain(turns(self._agent, seq + 1, -1, self._branch), turns(self._agent, branch=self._branch))
        if (turn := next(near, None)) is None:
            return
        self._turns, self.cursor_row = [*reversed(self._beyond(turn, -1)), turn, *self._beyond(turn, 1)], None
        self._lay_out()
        self.cursor_row = next((index for index, row in enumerate(self._rows) if row.turn is turn and row.line.text), 0)
        self.scroll_to_row(self.cursor_row)

    def _rows_of(self, turn: Entry) -> list[_Row]:
        width, made = self.size.width - 1, self._made.get(turn)
        if made is not None and made[0] in (width, (width, self._seen_seq)):
            return made[1]
        following = self._own_call(turn, 1) if turn.kind == "model" else None
        if turn.kind == "model":
            blocks = turn_blocks(self._history, self._own_call(turn, -1), turn, following, width)
        else:
            blocks = agent_block(self._history, turn, width)
        rows = []
        for number, block in enumerate(blocks):
            lines = [*block.lines, *(block.inside() if block.inside and (turn, number) in self._unfolded else ())]
            spans = ((line, span) for line in lines for span in line.wrap(width))
            rows += [_Row(turn, number, offset, block, *each) for offset, each in enumerate(spans)]
        self._made[turn] = width if following and turn.end_seq else (width, self._seen_seq), rows
        return rows

    def _lay_out(self) -> None:
        """The cursor keeps its text, and its place on the screen."""
        here, above = self._here, (self.cursor_row or 0) - self.scroll_offset.y
        self._rows = [row for turn in self._turns for row in self._rows_of(turn)]
        self._made = {turn: self._made[turn] for turn in self._turns}
        self.set_row_count(len(self._rows))
        if here is not None:
            same = [index for index, row in enumerate(self._rows) if row[:2] == here[:2] and row.offset <= here.offset]
            self.cursor_row = same[-1] if same else min(self.cursor_row or 0, len(self._rows) - 1)
            self.scroll_to_row(self.cursor_row - above)

    @property
    def _here(self) -> _Row | None:
        return self._rows[self.cursor_row] if self.cursor_row is not None and self._rows else None

    def _read_on(self, direction: int) -> bool:
        more = self._beyond(self._turns[-1 if direction > 0 else 0], direction) if self._turns else []
        if direction > 0:
            self._turns = [*self._turns, *more][-_MOST_TURNS_KEPT:]
        else:
            self._turns = [*reversed(more), *self._turns][:_MOST_TURNS_KEPT]
        if more:
            self._lay_out()
        return bool(more)

    def _follow_agent(self) -> None:
        if self._seen_seq == self._history.last_seq:
            return
        with faults.contained([]):
            self._seen_seq, was_at_end = self._history.last_seq, self.cursor_row == self.row_count - 1
            self._lay_out()
            if was_at_end:
                self.action_last()
            elif self.scroll_offset.y >= self.max_scroll_y:
                self._read_on(1)

    def action_move(self, rows: int) -> None:
        target = (self.cursor_row or 0) + rows
        if not self.size.height <= target < self.row_count - self.size.height:
            self._read_on(1 if rows > 0 else -1)
        super().action_move(rows)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_on(-1)

    def on_mouse_scroll_down(self) -> None:
        self._scroll_on(1)

    def _scroll_on(self, direction: int) -> None:
        if self.scroll_offset.y == (self.max_scroll_y if direction > 0 else 0):
            self.cursor_row = self.scroll_offset.y
            self._read_on(direction)

    def action_first(self) -> None:
        self._go_to(0)

    def action_last(self) -> None:
        self._go_to(NOW)
        super().action_move(self.row_count)

    def row(self, index: int) -> Text:
        row = self._rows[index]
        text = row.line.row(*row.span, self.width)
        if row.offset or row.block.inside is None:
            return text
        return styled(("▾" if row[:2] in self._unfolded else "▸", "dim"), text[1:])

    def action_toggle_fold(self, unfolded: bool | None = None) -> None:
        if (here := self._here) and here.block.inside and unfolded != (here[:2] in self._unfolded):
            self._unfolded ^= {(here.turn, here.number)}
            del self._made[here.turn]
            self._lay_out()
            self.show_row(min(self.row_count - 1, (self.cursor_row or 0) + self.size.height // 2))
            self.show_row(self.cursor_row or 0)

    def activate(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if (here := self._here) and here.block.agent is not None:
            self.app.push_screen(ConversationDialog(self._history, here.block.agent))
        else:
            self.action_toggle_fold()


class ConversationDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,m", "dismiss(None)")]
    AUTO_FOCUS = "ConversationView"

    def __init__(self, history: History, entry: Entry) -> None:
        """Raises `Refused` if no model was asked in the entry's run."""
        super().__init__()
        if (agent := agent_at(entry)) is None:
            raise Refused("no model has been called in this run, so there is no conversation")
        # Loops that share a run, with no call around each, differ only in their threads or tasks.
        is_loop = entry.parent is agent and entry.kind in ("model", "tool") and entry.run and entry.run.is_interleaved
        branch = entry.branch if is_loop and next(turns(agent, branch=entry.branch), None) else None
        self._name_of_agent = agent_name(history, agent, 56)
        self._view = ConversationView(history, agent, entry.seq, branch)

    def compose(self) -> ComposeResult:
        keys = ("space unfolds", ""), ("enter opens a ⊞ sub-agent", ""), ("esc closes", "dismiss(None)")
        with frame(f"Conversation · {self._name_of_agent}", *keys):
            yield self._view
