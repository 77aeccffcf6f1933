"""Tells a user who is looking elsewhere that the agent waits for them: by the terminal's title, and its bell."""

import time

from agdbg.console.debugger import Debugger
from agdbg.sources.source import Source
from agdbg.text.summaries import hold_text
from agent_hook.protocol.printable import printable

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"
_STILL_WATCHING_SECONDS = 3


class Attention:
    def __init__(self, debugger: Debugger, *, rings: bool) -> None:
        self.last_key = 0.0
        self._debugger = debugger
        self._rings = rings
        self._title = ""
        self._holds: set[tuple[Source, int]] = set()

    def signals(self) -> str:
        """What to write to the terminal since the last time."""
        debugger = self._debugger
        # A machine at rest waits for nobody in particular, and a program is about to answer a passing wait itself.
        waiting = {
            (source, hold.id): hold
            for source in debugger.live_sources
            for hold in source.status.holds
            if hold.subject != "machine" and not hold.is_passing
        }
        is_watching = time.monotonic() - self.last_key < _STILL_WATCHING_SECONDS
        is_news = any(
            key not in self._holds and not (each.stepped_from and is_watching) for key, each in waiting.items()
        )
        self._holds, earlier = set(waiting), self._title
        first, source = next(iter(waiting.values()), None), debugger.current
        state = "ended · " if source is not None and source.condition in ("exited", "died") else ""
        if first is not None:
            state = f"{'◆' if first.kind == 'idle' else '‖ held'} {hold_text(first)[:60]} · "
        self._title = printable(f"{state}{f'{source.name[:40]} · ' if source else ''}agdbg")
        return (f"\x1b]2;{self._title}\x1b\\" if self._title != earlier else "") + "\a" * (is_news and self._rings)
