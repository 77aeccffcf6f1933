"""What a replay compared, what it could not, and what really ran."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from agent_hook import unguarded
from agent_hook.protocol.printable import printable
from agent_hook.storage.replay_settings import Settings
from agent_hook.storage.system import system

Topic = Literal["compared", "not compared", "skipped", "ran", "wrote", "refused"]

_FILE = "verdict-notes"
_MOST_LISTED = 12
_AS_JSON = "as JSON, not by Python type"


class Notes:
    def __init__(self) -> None:
        self.counts: Counter[tuple[Topic, str]] = Counter()

    def add(self, topic: Topic, text: str) -> None:
        self.counts[topic, text] += 1

    def add_once(self, topic: Topic, text: str) -> None:
        if (topic, text) not in self.counts:
            self.add(topic, text)

    def lines(self, settings: Settings) -> Iterator[str]:
        compared = [_counted(text, count) for (topic, text), count in self.counts.items() if topic == "compared"]
        yield f"  compared: {', '.join(compared)}; {_AS_JSON}" if compared else "  compared: nothing"
        left_out = [
            *(f"{path} (--ignore)" for path in settings.ignore),
            *(f"text that matches {pattern} (--mask)" for pattern in settings.mask),
            *self._about("not compared"),
        ]
        yield from _listed("not compared", left_out)
        if skipped := self.counts["skipped", "tool"]:
            yield f"  skipped: {_counted('{} tool call', skipped)}, with any effect on globals, files or other objects"
        yield from _listed("really ran", self._about("ran") or ["no model, tool or connection"])
        yield "  not seen: any connection that code in C opened and closed again before a call ended"
        yield from _listed("opened to write", self._about("wrote"))
        yield from _listed("refused", self._about("refused"))

    def _about(self, wanted: Topic) -> list[str]:
        items = self.counts.items()
        return [text if count == 1 else f"{text} ×{count}" for (topic, text), count in items if topic == wanted]


def _counted(text: str, count: int) -> str:
    """`text` has `{}` for a count, and ends in a noun."""
    return text.format(count) + "s" * (count != 1) if "{}" in text else text


def _listed(heading: str, items: list[str]) -> Iterator[str]:
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"and {len(items) - _MOST_LISTED} more"]
    if len(items) == 1:
        yield printable(f"  {heading}: {items[0]}")
    elif items:
        yield from (f"  {heading}:", *(printable(f"    {item}") for item in items))


class LaunchNotes(Notes):
    """Shared by a launch's processes, and written at once, since a pool ends its workers without warning."""

    def __init__(self, launch: Path) -> None:
        super().__init__()
        self._path = launch / _FILE

    def add(self, topic: Topic, text: str) -> None:
        super().add(topic, text)
        descriptor = system.open_to_append(self._path)
        try:
            unguarded.write(descriptor, f"{json.dumps([topic, text])}\n".encode())
        finally:
            os.close(descriptor)


def take_notes(launch: Path) -> Notes:
    """Those of all its processes. They are removed, so that a restart begins afresh."""
    notes, path = Notes(), launch / _FILE
    with contextlib.suppress(FileNotFoundError):
        for line in path.read_text().splitlines():
            notes.add(*json.loads(line))
        path.unlink()
    return notes
