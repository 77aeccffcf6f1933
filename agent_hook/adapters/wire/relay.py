"""A streamed reply on its way to the program: recorded as it arrives, and held back only where an edit needs that."""

import atexit
import copy
import functools
import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

from agent_hook.adapters.wire.dialects import Progress, ReportedError, Slot, as_text, failure_in
from agent_hook.adapters.wire.flow import hold, lack
from agent_hook.adapters.wire.framings import Framing, sse
from agent_hook.adapters.wire.ledger import ledger_of
from agent_hook.adapters.wire.model_call import ModelCall
from agent_hook.engine import hosting, recording
from agent_hook.engine.flow import Flow
from agent_hook.engine.streams import AFTER_CHUNKS
from agent_hook.errors import Refused
from agent_hook.kit import values
from agent_hook.protocol.events import Chunk
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import fails_open, shielded

_DELIVERED = "the program already has these chunks: they are held back only while a tool breakpoint is armed"


class IncompleteStream(ReportedError):
    """The stream ended cleanly, but too early."""


class Piece(NamedTuple):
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

    def __init__(self, model: ModelCall, framing: Framing) -> None:
        self._framing = framing
        self._is_whole = False
        self._model = model
        self._call = call = model.call
        self._assembly = model.dialect.assembly(call.args)
        self._held: list[_HeldBack] = []
        self._delivered: dict[Path, str] = {}
        call.refusals = {**call.refusals, **AFTER_CHUNKS}
        if call.id:
            recording.stream_of(call)
            _relays_to_end().add(self)

    @property
    def _has_ended(self) -> bool:
        return self._call.frame.ended is not None

    def take(self, piece: Piece) -> Flow[bytes]:
        if self._has_ended:
            if self._is_whole and isinstance(piece.event, dict):
                self._take_late(piece.event)
            return piece.original
        progress = self._read(piece.event) or Progress()
        if self._held or (progress.asks_for_tool and not piece.is_begun and self._may_hold_at_a_tool()):
            self._held.append(_HeldBack(piece, progress.slots))
            passing = b""
        else:
            self._delivered |= {slot.place: _DELIVERED for slot in progress.slots}
            passing = piece.original
        if progress.is_last or progress.failure:
            if (served := self._model.served) and served.error:  # The user raised it at the stream's end.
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
        if stream := self._call.stream:
            stream.keep(event)
        progress = self._assembly.add(event)
        progress.failure = failure_in(event)
        if stream and progress.text:
            stream.add_text(progress.text)
        return progress

    def may_hold_back(self) -> bool:
        """Whether the next frame must be whole before any of it passes."""
        return not self._has_ended and bool(self._held or self._may_hold_at_a_tool())

    @shielded
    def _may_hold_at_a_tool(self) -> bool:
        gate = self._call.session.gate
        if self._model.served is not None:  # For recorded edits and forks. A cut stream has no end to hold back until.
            return not self._model.served.was_left_early
        if not self._model.reads_tools or self._call.run_record.apart or not gate.is_armed:
            return False
        with gate.lock:
            armed = gate.control.breakpoints.values()
            return gate.control.is_stepping or any(each.kind == "tool" and not each.after for each in armed)

    def recorded_error(self) -> Flow[Exception | None]:
        """How a replayed stream goes on after its last event."""
        call, served = self._call, self._model.served
        if served is None or self._has_ended:
            return None
        if not served.was_left_early:
            return served.error
        problem = f"the recording has run dry: in it, the program read no further in the stream of model {call.name}"
        yield from lack(call, problem)
        return Refused(problem)

    def cut_short(self) -> Exception:
        """The failure of a stream that ends before its last event."""
        return IncompleteStream("the stream ended before the reply did: it has no finish reason")

    def finish(self, error: Exception | None = None) -> Flow[bytes]:
        """The reply is whole, or the stream ended or broke."""
        if self._has_ended:
            return b""
        model, call = self._model, self._call
        if call.stream is not None:
            call.stream.flush()
        try:
            reply = self._assembly.reply
            yield hold(call, model.receive(reply) if error is None else model.receive_error(error, reply))
        except BaseException as interruption:
            model.end(interruption)
            raise
        model.end(error)
        if (
            error is None or self._held or isinstance(error, IncompleteStream)
        ):  # Even a reply that broke off may hold a whole request for a tool.
            edits = yield from ledger_of(call.session).ask(model, self._delivered)
            self._rewrite(edits)
        held, self._held = self._held, []
        return b"".join(each.piece.original for each in held)

    def _rewrite(self, edits: dict[Path, tuple[str, Json]]) -> None:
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
        """Some servers go on after the reply's end, as with usage that was not asked for."""
        call = self._call
        if call.id:
            call.session.journal.write(Chunk(call=call.id, value=values.capture(event)))
        self._assembly.add(event)
        if call.usage is None and (usage := read_usage(self._assembly.reply, self._model.url)) is not None:
            self._model.count_late(usage)

    @shielded
    def abandon(self) -> None:
        """The program will read no more."""
        if not self._has_ended:
            self._model.keep_unfinished(self._assembly.reply)
            self._model.end(GeneratorExit("the program stopped reading the stream"))


@functools.cache
def _relays_to_end() -> weakref.WeakSet[Relay]:
    """A stream left open at exit could not be replayed. Registered after the session's `close`, this runs first."""
    relays: weakref.WeakSet[Relay] = weakref.WeakSet()

    @atexit.register
    def abandon_all() -> None:
        for relay in list(relays):
            if relay._call.session is hosting.started:  # Not a forked child's parent's.
                relay.abandon()

    return relays
