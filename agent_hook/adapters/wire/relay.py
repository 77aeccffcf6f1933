"""A streamed reply on its way to the program: recorded as it arrives, and held back only where an edit needs that."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from agent_hook.adapters.wire.dialects import Assembly, Progress, Slot, failure_in
from agent_hook.adapters.wire.framings import Framing, sse
from agent_hook.adapters.wire.replies import Served
from agent_hook.kit import Flow, Refused, fails_open, shielded
from agent_hook.kit.turns import ReportedError, Turn, as_text
from agent_hook.kit.values import Json, Path

_DELIVERED = "the program already has these chunks: they are held back only while a tool breakpoint is armed"


class IncompleteStream(ReportedError):
    """The stream ended cleanly, but too early."""


class Piece(msgspec.Struct):
    event: Json
    original: bytes
    """What the program has yet to get of its frame."""
    is_begun: bool = False
    """The start of its frame has passed, so it cannot be rewritten."""


@dataclass
class _HeldBack:
    piece: Piece
    slots: list[Slot] = field(default_factory=list)


class Relay:
    """`take` and `finish` return what the program gets next."""

    def __init__(self, turn: Turn, assembly: Assembly, framing: Framing, served: Served | None) -> None:
        self._turn = turn
        self._assembly = assembly
        self._framing = framing
        self._served = served
        self._stream = turn.open_stream(lambda: assembly.reply)
        self._is_whole = False
        self._held: list[_HeldBack] = []
        self._delivered: dict[Path, str] = {}

    def take(self, piece: Piece) -> Flow[bytes]:
        if self._turn.has_ended:
            if self._is_whole and isinstance(piece.event, dict):
                self._take_late(piece.event)
            return piece.original
        progress = self._read(piece.event) or Progress()
        if self._held or (progress.asks_for_tool and not piece.is_begun and self._may_hold_at_a_tool()):
            self._held.append(_HeldBack(piece, progress.slots))
            passing = b""
        else:
            for slot in progress.slots:
                self._delivered[slot.place] = _DELIVERED
            passing = piece.original
        if progress.is_last or progress.failure:
            if (served := self._served) and served.error:  # The user raised it at the stream's end.
                yield from self.finish(served.error)
                raise served.error
            self._is_whole = not progress.failure
            error = ReportedError(progress.failure) if progress.failure else None
            return (yield from self.finish(error)) + passing
        return passing

    @shielded
    def _read(self, event: Json) -> Progress:
        if not isinstance(event, dict):
            return Progress(is_last=event == sse.DONE)
        text = ""
        try:
            progress = self._assembly.add(event)
            text = progress.text
        finally:  # A replay must give back even an event that could not be read.
            self._stream.add(event, text)
        progress.failure = failure_in(event)
        return progress

    def may_hold_back(self) -> bool:
        """Whether the next frame must be whole before any of it passes."""
        return not self._turn.has_ended and bool(self._held or self._may_hold_at_a_tool())

    @shielded
    def _may_hold_at_a_tool(self) -> bool:
        if self._served is not None:  # For recorded edits and forks. A cut stream has no end to hold back until.
            return not self._served.was_left_early
        return self._turn.may_hold_at_a_tool()

    def recorded_error(self) -> Flow[Exception | None]:
        """How a replayed stream goes on after its last event."""
        name, served = self._turn.name, self._served
        if served is None or self._turn.has_ended:
            return None
        if not served.was_left_early:
            return served.error
        problem = f"the recording has run dry: in it, the program read no further in the stream of model {name}"
        yield self._turn.lacks(problem)
        return Refused(problem)

    def cut_short(self) -> Exception:
        """The failure of a stream that ends before its last event."""
        return IncompleteStream("the stream ended before the reply did: it has no finish reason")

    def finish(self, error: Exception | None = None) -> Flow[bytes]:
        """The reply is whole, or the stream ended or broke."""
        if self._turn.has_ended:
            return b""
        yield from self._stream.finish(error)
        # Even a reply that broke off may hold a whole request for a tool.
        if error is None or self._held or isinstance(error, IncompleteStream):
            self._rewrite((yield from self._turn.start_tools(self._delivered)))
        held, self._held = self._held, []
        return b"".join(each.piece.original for each in held)

    def _rewrite(self, edits: Mapping[Path, tuple[str, Json]]) -> None:
        """The first piece of each tool's arguments takes them all, so the stream keeps its events."""
        has_pieces = {slot.place for each in self._held for slot in each.slots if slot.is_piece}
        written = set()
        for each in self._held:
            slots = [slot for slot in each.slots if slot.place in edits]
            for slot in slots:
                arguments = edits[slot.place][1]
                if slot.is_piece:
                    slot.holder[slot.key] = "" if slot.place in written else as_text(arguments)
                    written.add(slot.place)
                elif slot.holder.get(slot.key) != {} or slot.place not in has_pieces:  # Anthropic opens with `{}`.
                    slot.holder[slot.key] = copy.deepcopy(arguments)
            if slots:
                each.piece = Piece(each.piece.event, self._framing.rewrite(each.piece.original, each.piece.event))

    @fails_open
    def _take_late(self, event: Json) -> None:
        self._assembly.add(event)
        self._stream.add_late(event)

    def abandon(self) -> None:
        self._stream.abandon()
