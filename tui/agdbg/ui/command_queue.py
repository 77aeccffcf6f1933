"""Runs console lines in order."""

import asyncio
import collections
import time
from collections.abc import Callable
from typing import Any

from textual.app import App

from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply, execute, lookup_command, prepare, split_word
from agdbg.text.safe import styled, styled_lines
from agdbg.ui import faults
from agent_hook.errors import Refused

_PATIENCE_SECONDS = 2
# A key pressed this soon after the selected hold changed was meant for the one before.
_REACTION_SECONDS = 1
_SILENT_WAIT_SECONDS = 0.3
_POLL_SECONDS = 0.005


def _may_ask(line: str) -> bool:
    try:
        return lookup_command(split_word(line)[0]).asks
    except Refused:
        return False


class CommandQueue:
    def __init__(self, app: App[Any], debugger: Debugger, show: Callable[[Reply], None]) -> None:
        self._app = app
        self._debugger = debugger
        self._show = show
        self._lines: collections.deque[tuple[str, float]] = collections.deque()
        self._running: set[asyncio.Task[None]] = set()
        self.is_busy = False
        self._current = ""
        self._last_input = 0.0

    @property
    def _has_dialog(self) -> bool:
        return len(self._app.screen_stack) > 1

    async def wait_for_dialog(self) -> None:
        """Keys that follow `e` in one burst are for its editor. On the main screen they could release the call."""
        while self.is_busy and not self._has_dialog and time.monotonic() < self._last_input + _PATIENCE_SECONDS:
            if not any(map(_may_ask, [self._current, *(line for line, _ in self._lines)])):
                return
            await asyncio.sleep(_POLL_SECONDS)
        self._last_input = time.monotonic() if self._has_dialog else self._last_input

    def submit(self, line: str, begun: float | None = None) -> None:
        """`begun` is when the user began to type the line."""
        self._lines.append((line, (begun or time.monotonic()) - _REACTION_SECONDS))
        self._last_input = time.monotonic()
        if not self.is_busy:
            self.is_busy = True
            self._app.run_worker(self._drain())

    async def _drain(self) -> None:
        while self._lines:
            self._current, decided_at = self._lines.popleft()
            is_prepared = asyncio.Event()
            task = asyncio.create_task(self._run(self._current, decided_at, is_prepared))
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            # However long the history takes: a `continue` must not overtake the `set` that waits for it.
            await is_prepared.wait()
            # A long `wait` or `call` goes on in the background, so that `pause` and `abort` still work.
            await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
            while not task.done() and self._has_dialog and _may_ask(self._current):
                await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
        self.is_busy, self._current = False, ""

    async def _run(self, line: str, decided_at: float, is_prepared: asyncio.Event) -> None:
        self._debugger.selection.decided_at = decided_at
        self._show(Reply([styled(("> ", "bold blue"), (line, "bold"))]))
        try:
            await self._prepare(line, is_prepared)
            self._show(await execute(self._debugger, line))
        except Exception as error:  # A fault in one command must not close the screen on a held agent.
            problem = str(error) if isinstance(error, Refused) else faults.record(error)
            lines = styled_lines(f"✗ {problem}", "red")
            # A `continue` typed ahead of a refused `set` would run the call unchanged.
            lines += [styled((f"not run, because of that: {dropped}", "yellow")) for dropped, _ in self._lines]
            self._lines.clear()
            self._show(Reply(lines))

    async def _prepare(self, line: str, is_prepared: asyncio.Event) -> None:
        note = Reply([styled(("waiting until the history has been read…", "dim"))])
        telling = asyncio.get_running_loop().call_later(_SILENT_WAIT_SECONDS, self._show, note)
        try:
            await prepare(self._debugger, line)
        finally:
            telling.cancel()
            is_prepared.set()
