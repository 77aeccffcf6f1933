"""The console's input line, with history and completion."""

import contextlib
import time

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import Input

from agdbg.console.debugger import Debugger
from agdbg.console.registry import completions, is_free_of_secrets
from agdbg.text.safe import styled
from agent_hook.protocol.printable import printable
from agent_hook.storage.home import home, private_folder, write_private

_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}
_LINES_REMEMBERED = 500


class Prompt(Input):
    """The app hands it each key directly.

    Textual runs an input's bindings (enter, backspace) later than its characters, so a burst would be reordered.
    """

    def __init__(self, debugger: Debugger) -> None:
        super().__init__(select_on_focus=False)
        self.debugger = debugger
        self.cursor_blink = False
        self._history: list[str] = []
        self.begun: float | None = None
        """When the first key of this line was pressed."""
        self._recalled = 0
        self._draft = ""
        self._cycle: list[str] = []
        self._cycle_start = ""
        with contextlib.suppress(OSError):
            self._history = (home() / "console" / "history").read_text("utf-8", "replace").splitlines()

    def set_line(self, text: str) -> None:
        self.value, self.cursor_position = text, len(text)

    def take_line(self, *, remember: bool) -> str:
        line, self._recalled, self._cycle = self.value, 0, []
        self.set_line("")
        if remember and line.strip() and self._history[-1:] != [line]:
            self._history = [*self._history[1 - _LINES_REMEMBERED :], line]
            with contextlib.suppress(OSError):
                kept = [each for each in self._history if is_free_of_secrets(each)]
                write_private(private_folder("console") / "history", "\n".join(kept).encode(errors="replace"))
        return line

    def take_text(self, text: str) -> None:
        if not self.value:
            self.begun = time.monotonic()
        self._cycle = []
        self.replace(text, *self.selection)

    async def take_key(self, event: events.Key) -> None:
        if not self.value:
            self.begun = time.monotonic()
        if event.key in ("tab", "shift+tab"):
            self._complete(1 if event.key == "tab" else -1)
            return
        self._cycle = []
        if event.key in ("up", "down"):
            self._recall(1 if event.key == "up" else -1)
        elif event.is_printable and event.character:
            self.take_text(event.character)
        else:
            if action := _ACTIONS.get(event.key):
                await self.run_action(action)

    def _recall(self, older: int) -> None:
        if self._recalled == 0:
            self._draft = self.value
        self._recalled = max(0, min(len(self._history), self._recalled + older))
        self.set_line(self._history[-self._recalled] if self._recalled else self._draft)

    def _complete(self, direction: int) -> None:
        if self._cycle:
            self._cycle = self._cycle[direction:] + self._cycle[:direction]
            self.set_line(self._cycle_start + self._cycle[0])
            return
        start, options = self.value[: self.value.rfind(" ") + 1], self._options()
        lines = [start + option for option in options]
        if len(lines) == 1:
            is_path = any(mark in options[0] for mark in ".[") or options[0] in ("args", "result", "state")
            self.set_line(lines[0] if is_path and not start.startswith(("break ", "b ")) else lines[0] + " ")
        elif lines:
            self._cycle_start, self._cycle = start, options
            self.set_line(lines[0])

    def _options(self) -> list[str]:
        return [option for option in completions(self.debugger, self.value) if option == printable(option)]

    def offered(self) -> Text:
        """The completions, for the line above the prompt."""
        if self._cycle:
            return styled((self._cycle[0], "reverse"), ("  " + "  ".join(self._cycle[1:50]), "dim"))
        return styled(("  ".join(self._options()[:50]), "dim"))
