"""Drives the real app through Textual's Pilot, and reads what it shows."""

import asyncio
import contextlib
import time

from rich.cells import cell_len
from textual import events

from agdbg.sources.live import LiveProcess
from agdbg.sources.targets import Target
from agdbg.ui import faults
from agdbg.ui.app import DebuggerApp
from tests.harness import PATIENCE

NAMED_KEYS = {"\n": "enter", "\t": "tab", "\b": "backspace", " ": "space", "\x1b": "escape"}
NAMED_KEYS |= {"\x03": "ctrl+c", "\x10": "ctrl+p", "\x13": "ctrl+s", "\x14": "ctrl+t"}


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.panes = app, pilot, app.arrangement
        self._is_repainted = False
        app.post_display_hook = lambda: setattr(self, "_is_repainted", True)

    def lines(self, pane=None):
        strips = self.app.screen._compositor.render_strips()
        if pane is None:
            return [strip.text for strip in strips]
        x, y, width, height = pane.region
        return [strip.crop(x, x + width).text for strip in strips[y : y + height]]

    def text(self, pane=None):
        return "\n".join(self.lines(pane))

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline and self.app.is_running, f"gave up waiting. The screen:\n{self.text()}"
            await asyncio.sleep(0.02)

    async def _until_text(self, is_right, pane):
        """Reading the screen costs as much as painting it, so it is read again only after it was painted."""

        def has_become_right():
            is_repainted, self._is_repainted = self._is_repainted, False
            return is_repainted and is_right(self.text(pane))

        self._is_repainted = True
        await self.until(has_become_right)

    async def shows(self, *texts, pane=None):
        await self._until_text(lambda shown: all(text in shown for text in texts), pane)

    async def hides(self, text, pane=None):
        await self._until_text(lambda shown: text not in shown, pane)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def click(self, text, times=1):
        """On the first place where the text shows."""
        await self.shows(text)
        y, line = next((y, line) for y, line in enumerate(self.lines()) if text in line)
        await self.pilot.click(offset=(cell_len(line[: line.index(text)]), y), times=times)

    def burst(self, text):
        """Keys that arrive together, as over SSH: nothing gets to run between them."""
        for character in text:
            self.app.post_message(events.Key(NAMED_KEYS.get(character, character), character))

    def paste(self, text):
        self.app.post_message(events.Paste(text))


@contextlib.asynccontextmanager
async def screen(program=None, size=(140, 40), *, target=None, **options):
    if program is not None:
        target = Target(LiveProcess(program.announcement(), as_screen=True))
    app = DebuggerApp(target, **options)
    faults.seen.clear()
    async with app.run_test(size=size) as pilot:
        yield Screen(app, pilot)
    assert not faults.seen, "\n".join(faults.seen.values())
