"""The console, and in its second tab the program's own output."""

import collections
import re
from collections.abc import Iterable
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from agdbg.console.debugger import Debugger
from agdbg.text.colours import coloured
from agdbg.text.document import Line
from agdbg.text.safe import styled
from agdbg.ui.clicks import clickable
from agdbg.ui.keys import Keymap
from agdbg.ui.line_list import LineList
from agdbg.ui.pane import Pane, set_titles
from agdbg.ui.prompt import Prompt
from agent_hook.protocol.values import Json

_LINES_KEPT = 10_000
_LONGEST_OUTPUT_LINE = 4000
_PROGRESS = re.compile(r"(\S+\.py )?[.FEsxX]*\s*")


def _clipped(line: str) -> str:
    """A progress bar writes its line again and again."""
    line = line.removesuffix("\r")
    return line if len(line) <= _LONGEST_OUTPUT_LINE else line.rpartition("\r")[2][:_LONGEST_OUTPUT_LINE]


class Transcript(LineList, can_focus=False):
    """Lines that only grow, and stay scrolled to their end unless the user scrolls away."""

    has_cursor = False

    def __init__(self) -> None:
        super().__init__()
        self.lines: collections.deque[Line] = collections.deque(maxlen=_LINES_KEPT)
        self._rows: list[tuple[Line, int, int]] = []
        self._wrapped_at = 0
        self._follows = True

    def write(self, lines: Iterable[Line], *, replace_last: bool = False) -> int:
        """Returns how many rows the lines took."""
        if replace_last and self.lines:
            last = self.lines.pop()
            while self._rows and self._rows[-1][0] is last:
                self._rows.pop()
        added = list(lines)[-_LINES_KEPT:]
        self.lines += added
        rows = [(line, *span) for line in added for span in line.wrap(self._wrapped_at or 80)]
        self._rows += rows
        del self._rows[: -4 * _LINES_KEPT]
        self.set_row_count(len(self._rows))
        if self._follows:
            self.scroll_to_row(self.row_count)
        return len(rows)

    def follow(self) -> None:
        self._follows = True
        self.scroll_to_row(self.row_count)

    def action_move(self, rows: int) -> None:
        super().action_move(rows)
        self._follows = self.scroll_offset.y >= self.max_scroll_y

    def on_mouse_scroll_up(self) -> None:
        self._follows = False

    def on_mouse_scroll_down(self) -> None:
        self._follows = self.scroll_offset.y + 3 >= self.max_scroll_y

    def on_resize(self) -> None:
        lines: list[Line] = []
        if self.size.width - 1 != self._wrapped_at:
            lines, self._rows, self._wrapped_at = list(self.lines), [], self.size.width - 1
            self.lines.clear()
        self.write(lines)

    def row(self, index: int) -> Text:
        line, start, end = self._rows[index]
        return line.row(start, end, self.width)


class ConsolePane(Pane, Vertical):
    TITLE_WORD = "Console"
    ABOUT = "Commands and their answers. They are all listed below. Under `agdbg run`, a tab has the program's output."
    KEYS: ClassVar[list[tuple[str, str]]] = [
        ("esc", "leave, so that letters are keys again"),
        ("tab", "complete a command, a name or a path"),
        ("↑↓", "earlier lines"),
        ("pgup pgdn", "scroll"),
    ]

    def __init__(self, debugger: Debugger, keymap: Keymap) -> None:
        super().__init__(classes="pane")
        self.debugger = debugger
        self._keymap = keymap
        self.transcript = Transcript()
        self.transcript.empty_text = "Holds are announced here, and commands answered."
        self.output = Transcript()
        self.output.empty_text = "What the program prints appears here."
        self.output.display = False
        self.prompt = Prompt(debugger)
        self.rows_of_last_reply = 0
        self.is_searching = False
        """The line was begun with the key for `find`, so the focus goes back to the panes after it."""
        self._sign = Static(styled("> "), id="prompt-sign")
        self._completions = Static(id="completions")
        self._unfinished_line: str | None = None
        self._style = Style.null()
        """That in which the output's last line begins."""
        self._has_unseen_output = False

    def compose(self) -> ComposeResult:
        yield self.transcript
        yield self.output
        yield self._completions
        with Horizontal(id="prompt-row"):
            yield self._sign
            yield self.prompt

    @property
    def shows_output(self) -> bool:
        return self.output.display

    @property
    def view(self) -> Transcript:
        return self.output if self.shows_output else self.transcript

    def on_click(self) -> None:
        self.focus_pane()

    def focus_pane(self) -> None:
        self.screen.set_focus(self.prompt, scroll_visible=False)

    def show_output(self, shown: bool) -> None:
        if shown != self.shows_output:
            self.output.display, self.transcript.display = shown, not shown
            self._sign.update(styled("stdin> " if shown else "> "))
            self.prompt.set_line("")

    def write(self, lines: Iterable[Text]) -> int:
        return self.transcript.write(Line(line, hang=6) for line in lines)

    def take_output_to_read(self) -> list[Line]:
        self._has_unseen_output = False
        return [*(self.output.lines or [Line("The program printed nothing.", "dim")]), Line("", is_anchor=True)]

    def read_output(self) -> None:
        self.add_output(self.debugger.launch.new_output() if self.debugger.launch else "")

    def add_output(self, text: str) -> None:
        if not text:
            return
        *whole, unfinished = ((self._unfinished_line or "") + text).split("\n")
        shown = []
        for line in whole[-_LINES_KEPT:]:
            colours, self._style = coloured(_clipped(line), self._style)
            shown.append(Line(colours))
        shown += [Line(coloured(_clipped(unfinished), self._style)[0])] if unfinished else []
        self.output.write(shown, replace_last=self._unfinished_line is not None)
        self._unfinished_line = unfinished[-_LONGEST_OUTPUT_LINE:] or None
        self._has_unseen_output = True
        self.debugger.revision += 1

    @property
    def program_prompt(self) -> str | None:
        """The output's unfinished last line, which is how `input("name? ")` looks from outside."""
        source = self.debugger.current
        if self._unfinished_line is None or self.debugger.progress.exit_code is not None:
            return None
        # A held program asks nothing, and pytest lets no test read its input.
        is_held = source is not None and any(hold.kind == "hold" for hold in source.status.holds)
        is_testing = source is not None and any(run.test for run in source.history.runs[-1:])
        line = self.output.lines[-1].plain
        return None if is_held or is_testing or "\r" in self._unfinished_line or _PROGRESS.fullmatch(line) else line

    def sync(self) -> None:
        is_typing = self.screen.focused is self.prompt
        offered = self.prompt.offered() if is_typing and self.prompt.value and not self.shows_output else styled()
        self._completions.display = bool(offered)
        self._completions.update(offered, layout=False)
        key = self._keymap.label("output" if self.shows_output else "console")
        self.prompt.placeholder = "" if is_typing else f"press {key} to type{'' if self.shows_output else ' a command'}"
        self._has_unseen_output &= not self.shows_output
        number = f"{self._keymap.keys['prompt'].label} "
        title = clickable(styled((number, "dim"), ("Console", "not bold dim" if self.shows_output else "")), "pane(4)")
        if self.debugger.launch is not None and self.debugger.launch.has_keeper:
            tab = clickable(styled(("Output", "" if self.shows_output else "not bold dim")), "output")
            title += styled((" │ ", "dim"), tab)
            title += styled((" ●" * self._has_unseen_output, "yellow"))
        asks = self.program_prompt if not self.shows_output else None
        question = f"the program asks: {asks[-60:]} ({self._keymap.label('output')} answers)" if asks else ""
        set_titles(self, title, clickable(styled((question, "yellow")), "output"))

    def selected_value(self) -> Json:
        return "\n".join(line.plain for line in self.view.lines)
