"""What lets a recording be cut into segments that can each be read alone, and be joined again."""

from collections.abc import Iterator
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from agent_hook.protocol import events
from agent_hook.protocol.decoding import UNREADABLE, decode_line
from agent_hook.protocol.events import Event, Fault, Header, Line, Start

_HEADER_START = b'{"type":"header"'
_Call: TypeAlias = "tuple[Start, _Call | None]"


class Ongoing:
    """Hears every event, and keeps those that the reader of a later segment could not do without."""

    def __init__(self) -> None:
        self._calls: dict[int | None, _Call] = {}
        self._about: dict[int | None, dict[object, Event]] = {}
        """For an open call: its graphs, its latest state and position, its edited arguments."""
        self._holds: dict[int, events.Held] = {}
        self._tools: dict[str, events.Tool] = {}

    def hear(self, event: Event) -> None:
        if type(event) is Start:
            self._calls[event.seq] = event, self._calls.get(event.call)
        elif type(event) is events.End:
            self._calls.pop(event.call, None)
            self._about.pop(event.call, None)
        elif type(event) is events.Chunk:  # By far the most frequent of those that need no keeping.
            return
        elif type(event) is events.Snapshot or type(event) is events.Enter:
            self._note(self._run_of(event.call), type(event), event)
        elif type(event) is events.Graph:
            self._note(self._run_of(event.call), event.seq, event)
        elif type(event) is events.Intervention and event.args is not None:
            self._note(event.call, type(event), event)
        elif type(event) is events.Held:
            self._holds[event.hold.id] = event
        elif type(event) is events.Released:
            self._holds.pop(event.hold, None)
        elif type(event) is events.Tool:
            self._tools[event.name] = event

    def _note(self, call: int | None, slot: object, event: Event) -> None:
        if call in self._calls:
            self._about.setdefault(call, {})[slot] = event

    def _run_of(self, call: int | None) -> int | None:
        found = self._calls.get(call)
        while found is not None and found[0].kind != "run":
            found = found[1]
        return found[0].seq if found else None

    def _open_one(self, call: "_Call | None") -> int | None:
        """Work can outlive the call that began it, and then belongs to the nearest open one."""
        while call is not None and call[0].seq not in self._calls:
            call = call[1]
        return call[0].seq if call else None

    def again(self) -> list[Event]:
        """In order, with their own numbers and times."""
        kept: list[Event] = [*self._tools.values(), *self._holds.values()]
        kept += [replace(start, call=self._open_one(parent)) for start, parent in self._calls.values()]
        kept += [replace(event, call=call) for call, about in self._about.items() for event in about.values()]
        return sorted(kept, key=lambda event: event.seq)

    @property
    def runs(self) -> list[int]:
        return [start.seq for start, _ in self._calls.values() if start.kind == "run"]


def gap_marks(first: int, last: int, time: float, runs: list[int]) -> list[Fault]:
    """One in each run that lacks some of these events, and one for the recording."""
    message = f"gap: events {first} to {last} are missing, with an earlier segment of the recording (AGDBG_DISK_CAP)"
    return [Fault(seq=last, time=time, call=call, message=message, is_gap=True) for call in (*runs, None)]


def leading_header(data: bytes) -> Header | None:
    """The header that is the first line of `data`. A like object inside another line is not a line of its own."""
    if not data.startswith(_HEADER_START):
        return None
    try:
        return msgspec.json.decode(data[: data.find(b"\n")], type=Header)
    except UNREADABLE:
        return None


def opening_lines(opening: bytes) -> Iterator[tuple[bytes, Line | None]]:
    """The lines after a later segment's header that repeat what is ongoing. None for one that is damaged."""
    for raw in opening.split(b"\n")[1:-1]:
        try:
            yield raw + b"\n", decode_line(raw)
        except UNREADABLE:
            yield raw + b"\n", None


def news_in(opening: bytes, known_seq: int) -> bytes:
    """What a reader that has every event up to `known_seq` lacks of an opening: at least its values."""
    return b"".join(
        raw
        for raw, line in opening_lines(opening)
        if not isinstance(line, Event) or (line.seq > known_seq and not (isinstance(line, Fault) and line.is_gap))
    )
