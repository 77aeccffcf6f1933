"""A divergence as a hold, and as text."""

import json
from collections.abc import Mapping

from agent_hook.control.machine import WORDS
from agent_hook.control.stops import Stop
from agent_hook.engine.calls import Call
from agent_hook.engine.interventions import CallSite
from agent_hook.protocol.events import Divergence, Hold
from agent_hook.protocol.printable import printable
from agent_hook.protocol.values import Json, untyped

_SHOWN_CHARACTERS = 160


class Diverged(BaseException):
    """Ends a test's replay. Not an `Exception`, so that the agent's own retry loop does not swallow it."""


class DivergenceSite(CallSite):
    def __init__(self, call: Call, stop: Stop, divergence: Divergence, cannot_take: str | None) -> None:
        super().__init__(call, stop)
        self._divergence = divergence
        self._cannot_take = cannot_take

    def describe(self, hold: Hold) -> Mapping[str, str]:
        refusals = dict(super().describe(hold))
        hold.values["divergence"] = self._divergence.changes
        ways = "`live` runs the program for real from here, and `abort` ends the run"
        if self._cannot_take is None:
            ways = f"`take` goes on with the recording anyway, {ways}"
        by_hand = {word: refusals[word] for word in ("return", "raise") if word in refusals}
        blocked = dict.fromkeys(
            set(WORDS) - {"take", "live", "abort", "return", "raise"}, f"the replay has diverged: {ways}"
        )
        return blocked | by_hand | ({} if self._cannot_take is None else {"take": self._cannot_take})


def report(divergence: Divergence) -> str:
    at = "" if divergence.entry is None else f" at entry {divergence.entry}"
    lines = [f"diverged{at} ({divergence.kind}): {divergence.message}"]
    for change in divergence.changes:
        shown = {
            side: _show(change[side], change.get(other))
            for side, other in (("recorded", "now"), ("now", "recorded"))
            if side in change
        }
        lines += [
            f"  {change['path']}",
            *(f"    {side + ':':<10}{shown.get(side, '(absent)')}" for side in ("recorded", "now")),
        ]
    return "\n".join(map(printable, lines))


def _show(value: Json, other: Json) -> str:
    """Of two long strings, the part where they begin to differ."""
    start = 0
    if isinstance(value, str) and isinstance(other, str):
        differs_at = next(
            (at for at, pair in enumerate(zip(value, other, strict=False)) if pair[0] != pair[1]),
            min(len(value), len(other)),
        )
        start = max(0, differs_at - _SHOWN_CHARACTERS // 3)
        value = value[start:]
    text = "…" * bool(start) + json.dumps(untyped(value), ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
