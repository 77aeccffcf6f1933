"""The events of a streamed reply, kept for a replay. Each is stored as its difference from the last of its sort."""

import collections
from typing import Any

from agent_hook.capture.scalars import capture_text
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import apply, delta
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_MOST_EVENTS = 100_000


class Transcript:
    def __init__(self) -> None:
        self.length = 0
        self._entries: list[Json] = []
        self._last: dict[object, tuple[int, Json]] = {}
        self._pieces: dict[object, list[str]] = collections.defaultdict(list)

    @shielded
    def add(self, event: Any) -> None:
        self.length += 1
        if self.length > _MOST_EVENTS:
            return
        stored, kind = keep(event), getattr(event, "type", None)
        if isinstance(piece := getattr(event, "delta", None), str):
            self._pieces[kind, getattr(event, "output_index", None)].append(piece)
        sort = next((part for part in ("response", "item", "part") if hasattr(event, part)), kind)
        like = self._last.get(sort)
        self._last[sort] = len(self._entries), stored
        self._entries.append([like[0], delta(like[1], stored)] if like else stored)

    def for_replay(self) -> Json:
        # The pieces of a credential are harmless to the redactor, so none is kept if the whole holds one.
        is_harmless = all(capture_text(text) == text for text in map("".join, self._pieces.values()))
        return self._entries if is_harmless and len(self._entries) == self.length else None


def revive_events(entries: Json) -> list[Any]:
    if entries is None:
        raise Refused("its stream was redacted or not recorded whole")
    stored: list[Json] = []
    for entry in entries:
        stored.append(apply(stored[entry[0]], entry[1]) if isinstance(entry, list) else entry)
    return [restore(each, "events", number) for number, each in enumerate(stored)]
