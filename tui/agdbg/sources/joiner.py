"""Joins the segments of a live process's recording into one history, and marks what was removed between them."""

import msgspec

from agdbg.model.entries import CALL_KINDS
from agdbg.model.history import History
from agent_hook.protocol.events import End, Event, Held, Released, Start
from agent_hook.protocol.segments import gap_marks, leading_header, news_in, opening_lines


class Joiner:
    def __init__(self, history: History) -> None:
        self.offset = 0
        """Where to go on after a lost connection."""
        self._history = history
        self._unfinished = bytearray()

    def feed(self, piece: bytes) -> None:
        header = leading_header(piece)
        if header is None or header.continues is None:
            self.offset += len(piece)
            self._feed_whole_lines(piece)
            return
        self.offset = header.continues.offset + len(piece)
        self._unfinished.clear()
        known = self._history.last_seq
        if self._history.header is None:
            self._history.feed(piece)
            return
        self._history.feed(news_in(piece, known))
        if known < header.continues.after_seq:
            ongoing = [line for _, line in opening_lines(piece) if isinstance(line, Event)]
            self._history.feed(msgspec.json.Encoder().encode_lines(self._across_gap(known, ongoing)))

    def _feed_whole_lines(self, piece: bytes) -> None:
        """The rest of a line may turn out to lie in a segment that is gone."""
        lines, newline, rest = piece.rpartition(b"\n")
        if newline:
            self._history.feed(b"".join((self._unfinished, lines, newline)))
            self._unfinished.clear()
        self._unfinished += rest

    def _across_gap(self, known: int, ongoing: list[Event]) -> list[Event]:
        """Whatever was open and no longer is ended in the gap, in a way that nobody knows."""
        seq, time = ongoing[-1].seq, ongoing[-1].time
        calls = {event.seq for event in ongoing if isinstance(event, Start)}
        holds = {event.hold.id for event in ongoing if isinstance(event, Held)}
        running = [each for each in self._history.entries if each.status == "running" and each.kind in CALL_KINDS]
        return [
            *gap_marks(known + 1, seq, time, [each.seq for each in running if each.kind == "run"]),
            *(
                Released(seq=seq, time=time, call=hold.call, hold=hold.id, how="unknown")
                for hold, _ in self._history.open_holds.values()
                if hold.id not in holds
            ),
            *(
                End(seq=seq, time=time, call=e.seq, status="unfinished")
                for e in reversed(running)
                if e.seq not in calls
            ),
        ]

    def finish(self) -> None:
        self._history.feed(bytes(self._unfinished))
        self._history.finish()
