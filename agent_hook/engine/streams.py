"""Records the chunks of a streamed call as they arrive: for the screen at once, and for a replay at its end."""

from typing import Any

from msgspec.structs import asdict, replace

from agent_hook.capture.pieces import PieceRedactor
from agent_hook.capture.redact import StreamRedactor
from agent_hook.capture.scalars import capture_text, encodable
from agent_hook.capture.walk import capture
from agent_hook.codec.transcripts import MOST_CHUNKS, Transcript
from agent_hook.engine.specs import Chunks
from agent_hook.protocol.events import Chunk, Usage
from agent_hook.protocol.replies import chunk_text, read_usage
from agent_hook.protocol.values import Json, placeholder
from agent_hook.shield import fails_open
from agent_hook.storage.journal import Journal

_DELIVERED = "the program already has the chunks of this stream"
AFTER_CHUNKS = dict.fromkeys(("set args", "set result", "return", "retry"), _DELIVERED)


class StreamRecord:
    def __init__(self, journal: Journal, call: int, described: Chunks | None, *, is_reply: bool) -> None:
        """Chunks that are not `described` are shown as they are, or by their text if they are a provider's reply."""
        self.usage: Usage | None = None
        self.chunks: list[Any] = []
        """Kept only where they are described, to be joined."""
        self.sent: list[Json] = []
        """What the reader sent into a generator, which a replay compares."""
        self._journal = journal
        self._call = call
        self._described = described
        self._is_reply = is_reply
        self._transcript: Transcript | None = Transcript()
        self._redactor = StreamRedactor()
        self._pieces = PieceRedactor()
        self._texts: list[str] = []
        self._values: list[Json] = []
        self._count = 0

    @fails_open
    def add(self, chunk: Any) -> None:
        captured = self.keep(chunk)
        if self._described is not None:
            self.chunks.append(chunk)
            if text := self._described.text(chunk):
                self.add_text(text)
        elif isinstance(chunk, str):
            self.add_text(chunk)
        else:
            self._add_value(capture(chunk) if captured is None else captured)

    @fails_open
    def keep(self, chunk: Any) -> Json:
        """For a replay only. Returns the chunk as it was captured, or None if it was not kept."""
        transcript, self._transcript = self._transcript, None  # After a fault, it must not pass for the whole stream.
        codec = self._described and self._described.codec
        if transcript is None:
            return None
        captured = transcript.add(codec.dump(chunk) if codec and codec.dump else chunk)
        self._transcript = transcript
        return captured

    @fails_open
    def add_event(self, event: Json, text: str) -> None:
        """For a stream that is all plain JSON, with the text that this event brought."""
        transcript, self._transcript = self._transcript, None
        if text:
            self._add_text(text)
        if transcript is not None:
            transcript.add_json(event)
            self._transcript = transcript

    @fails_open
    def note_sent(self, value: Any) -> None:
        if len(self.sent) < MOST_CHUNKS:
            self.sent.append(capture(value))

    def _add_value(self, captured: Json) -> None:
        if self._is_reply and (usage := read_usage(captured)) is not None:
            # Providers send running totals, and may split input and output over two chunks.
            self.usage = replace(self.usage or usage, **{name: value for name, value in asdict(usage).items() if value})
        if self._is_reply and (text := chunk_text(captured)) is not None:
            self.add_text(text)
        else:
            self._write_values(self._pieces.feed(captured))

    @fails_open
    def add_text(self, text: str) -> None:
        self._add_text(str.__str__(text))

    def _add_text(self, text: str) -> None:
        self._gather(self._texts, text)
        if text := self._redactor.feed(text if text.isascii() else encodable(text)):
            self._journal.write(Chunk(call=self._call, text=text))

    def transcript(self) -> list[Json] | None:
        text = "".join(self._texts)
        has_secret = self._pieces.has_redacted or capture_text(text) != text
        return None if has_secret or self._transcript is None else self._transcript.entries()

    def replace_transcript(self, chunks: list[Any]) -> None:
        """After an edit, so that a replay gives what the program really got."""
        self._transcript = Transcript()
        for chunk in chunks:
            self.keep(chunk)

    @fails_open
    def flush(self) -> None:
        if text := self._redactor.flush():
            self._journal.write(Chunk(call=self._call, text=text))
        self._write_values(self._pieces.flush())

    @fails_open
    def whole(self) -> Json:
        """The stream's text, or else its items."""
        if self._count > MOST_CHUNKS:
            return placeholder("cut", "chunks", size=self._count)
        text = capture_text("".join(self._texts))
        return {"text": text, "chunks": self._values} if self._texts and self._values else self._values or text

    def _gather(self, gathered: list[Any], chunk: Any) -> None:
        self._count += 1
        if self._count <= MOST_CHUNKS:
            gathered.append(chunk)

    def _write_values(self, chunks: list[Json]) -> None:
        for chunk in chunks:
            self._gather(self._values, chunk)
            self._journal.write(Chunk(call=self._call, value=chunk))
