"""A reply that the program reads as a stream, after the request's own function has returned."""

import atexit
import functools
import weakref
from collections.abc import Callable

from agent_hook.capture.walk import capture
from agent_hook.engine import hosting, recording
from agent_hook.engine.flow import Flow
from agent_hook.engine.streams import AFTER_CHUNKS
from agent_hook.kit.turns.model_call import ModelCall, hold
from agent_hook.protocol.events import Chunk
from agent_hook.protocol.values import Json
from agent_hook.shield import fails_open, shielded


class ReplyStream:
    def __init__(self, model: ModelCall, reply_so_far: Callable[[], Json]) -> None:
        self._model = model
        self._call = call = model.call
        self._reply_so_far = reply_so_far
        call.refusals = {**call.refusals, **AFTER_CHUNKS}
        self._record = recording.stream_of(call) if call.id else None
        if call.id:
            _streams_to_end().add(self)

    def add(self, event: Json, text: str) -> None:
        """A replay gives the event back, and the screen shows the text."""
        if self._record is not None:
            self._record.add_event(event, text)

    @fails_open
    def add_late(self, event: Json) -> None:
        """Some servers go on after the reply's end, as with usage that was not asked for."""
        call = self._call
        if call.id:
            call.session.journal.write(Chunk(call=call.id, value=capture(event)))
        if call.usage is None and (usage := self._model.usage_in(self._reply_so_far())) is not None:
            self._model.count_late(usage)

    def finish(self, error: Exception | None = None) -> Flow[None]:
        """Passes the stop point after the call, and ends the turn."""
        model = self._model
        if self._record is not None:
            self._record.flush()
        try:
            reply = self._reply_so_far()
            yield hold(self._call, model.receive(reply) if error is None else model.receive_error(error, reply))
        except BaseException as interruption:
            model.end(interruption)
            raise
        model.end(error)

    @shielded
    def abandon(self) -> None:
        """The program will read no more."""
        if self._call.frame.ended is None:
            self._model.keep_unfinished(self._reply_so_far())
            self._model.end(GeneratorExit("the program stopped reading the stream"))


@functools.cache
def _streams_to_end() -> weakref.WeakSet[ReplyStream]:
    """A stream left open at exit could not be replayed. Registered after the session's `close`, this runs first."""
    streams: weakref.WeakSet[ReplyStream] = weakref.WeakSet()

    @atexit.register
    def abandon_all() -> None:
        for stream in list(streams):
            if stream._call.session is hosting.started:  # A forked child leaves its parent's streams alone.
                stream.abandon()

    return streams
