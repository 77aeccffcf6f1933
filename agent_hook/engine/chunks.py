"""Records the chunks of a streamed call as they arrive."""

from typing import Any

from msgspec.structs import asdict, replace

from agent_hook.capture.pieces import PieceRedactor
from agent_hook.capture.redact import StreamRedactor
from agent_hook.capture.scalars import capture_text, encodable
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_types
from agent_hook.codec.reviving import restore, revive
from agent_hook.errors import Refused
from agent_hook.protocol.events import Chunk, Usage
from agent_hook.protocol.replies import chunk_text, read_usage
from agent_hook.protocol.values import Json, placeholder
from agent_hook.shield import fails_open
from agent_hook.storage.journal import Journal

_MOST_CHUNKS_KEPT = 100_000
_DELIVERED = "the program already has the chunks of this stream"
AFTER_CHUNKS = dict.fromkeys(("set args", "set result", "return", "retry"), _DELIVERED)


class ChunkRecorder:
    def __init__(self, journal: Journal, call: int) -> None:
        self.usage: Usage | None = None
        self._journal = journal
        self._call = call
        self._redactor = StreamRedactor()
        self._pieces = PieceRedactor()
        self._pieces_of_text = PieceRedactor()
        """For the other fields of the chunks whose text is recorded, which only a replay keeps."""
        self._texts: list[str] = []
        self._values: list[Json] = []
        self._for_replay: list[Json] = []
        self._strings: list[str] = []
        self._count = 0

    @fails_open
    def add(self, chunk: Any, *, is_reply: bool = True) -> None:
        """Any chunk. In a model's reply, the text inside a provider's chunk is what is recorded."""
        if isinstance(chunk, str):
            self.add_text(chunk)
            self._keep_for_replay(chunk, len(chunk))
            return
        captured = capture(chunk)
        self._keep_for_replay(chunk, {"value": captured, "types": describe_types(chunk, captured)})
        if is_reply:
            self._add_usage(read_usage(captured))
        if is_reply and (text := chunk_text(captured)) is not None:
            self._pieces_of_text.feed(captured)
            self.add_text(text)
        else:
            self._write_values(self._pieces.feed(captured))

    @fails_open
    def add_text(self, text: str) -> None:
        self._keep(self._texts, text)
        self._write_text(self._redactor.feed(encodable(str.__str__(text))))

    def _keep_for_replay(self, chunk: Any, kept: Json) -> None:
        """A string is kept as its length, and cut from the whole text again, which is redacted in one piece."""
        if self._count <= _MOST_CHUNKS_KEPT:
            self._for_replay.append(kept)
            self._strings += [chunk] if isinstance(chunk, str) else []

    def for_replay(self) -> dict[str, Json]:
        text = "".join(self._texts)
        # The pieces of a credential are harmless to the redactor, so none is kept if the whole holds one.
        self._pieces_of_text.flush()
        has_secret = self._pieces.has_redacted or self._pieces_of_text.has_redacted or capture_text(text) != text
        if self._count > _MOST_CHUNKS_KEPT or has_secret:
            return {"chunks": None}
        return {"chunks": self._for_replay, "text": capture_text("".join(self._strings))}

    @fails_open
    def flush(self) -> None:
        self._write_text(self._redactor.flush())
        self._write_values(self._pieces.flush())

    @fails_open
    def whole(self) -> Json:
        """The result of the stream: its text, or else its items."""
        if self._count > _MOST_CHUNKS_KEPT:
            return placeholder("cut", "chunks", size=self._count)
        text = capture_text("".join(self._texts))
        return {"text": text, "chunks": self._values} if self._texts and self._values else self._values or text

    def _keep(self, kept: list[Any], chunk: Any) -> None:
        self._count += 1
        if self._count <= _MOST_CHUNKS_KEPT:
            kept.append(chunk)

    def _write_text(self, text: str) -> None:
        if text:
            self._journal.write(Chunk(call=self._call, text=text))

    def _write_values(self, chunks: list[Json]) -> None:
        for chunk in chunks:
            self._keep(self._values, chunk)
            self._journal.write(Chunk(call=self._call, value=chunk))

    def _add_usage(self, usage: Usage | None) -> None:
        # Providers send running totals, and may split input and output over two chunks.
        if usage is not None:
            self.usage = replace(self.usage or usage, **{name: value for name, value in asdict(usage).items() if value})


def revive_chunks(described: dict[str, Json]) -> list[Any]:
    """The chunks that `ChunkRecorder.for_replay` kept."""
    if described.get("chunks") is None:
        raise Refused("its stream was redacted or not recorded whole")
    text, chunks, position = revive(described["text"], None, ("result",)), [], 0
    for number, kept in enumerate(described["chunks"]):
        if isinstance(kept, int):
            chunks.append(text[position : position + kept])
            position += kept
        else:
            chunks.append(restore(kept, "result", number))
    return chunks
