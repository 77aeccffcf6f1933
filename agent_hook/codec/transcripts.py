"""The chunks of a stream, as a recording keeps them for a replay.

Most chunks differ from the last one of their type in a value or two, so an entry is one of:

- `{"value": …, "types": …}`: a whole chunk, as `keep` gives it
- `{"like": N, "changes": […]}`: entry N with these delta operations
- `[VALUE, …]`: the entry before, with new values at the places that it had set
"""

from typing import Any

from agent_hook.capture.pieces import PieceRedactor
from agent_hook.codec.describing import keep
from agent_hook.codec.similar_chunks import SimilarChunks
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import Operation, apply, delta
from agent_hook.protocol.values import Json

MOST_CHUNKS = 100_000
_BATCH = 128


class Transcript:
    def __init__(self) -> None:
        self._entries: list[Json] = []
        self._count = 0
        self._last_of_type: dict[type, tuple[int, Json]] = {}
        self._places: list[Json] | None = None
        """Those that the latest entry set, if it did nothing else."""
        self._pieces = PieceRedactor()
        self._waiting: list[Json] = []
        self._similar: SimilarChunks | None = None

    def add_json(self, chunk: Json) -> None:
        """Much faster than `add`, for a stream that is all plain JSON. The chunk must not change before `entries`."""
        self._waiting.append(chunk)
        if len(self._waiting) >= _BATCH:
            self._enter_waiting()

    def _enter_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for chunk in waiting:
            if self._similar is not None and self._similar.take(chunk):
                continue
            self._enter_similar()
            is_unchanged = self.add(chunk) == chunk
            places = [place[1:] for place in self._places or ()]  # Each begins with the "value" of what `keep` gave.
            self._similar = SimilarChunks(chunk, places) if is_unchanged and places and all(places) else None
        self._enter_similar()

    def _enter_similar(self) -> None:
        similar = self._similar
        if similar is None or not similar.rows:
            return
        joined, rows, similar.rows = similar.joined(), similar.rows, []
        if joined is None or self._count + len(rows) > MOST_CHUNKS:
            self._similar = None
            for row in rows:
                self.add(similar.chunk_with(row))
            return
        self._pieces.feed(joined)
        self._count += len(rows)
        self._entries += rows
        self._last_of_type[dict] = len(self._entries) - 1, {"value": similar.chunk_with(rows[-1])}

    def add(self, chunk: Any) -> Json:
        """Returns the chunk as it was captured, or None past the limit."""
        self._count += 1
        if self._count > MOST_CHUNKS:
            return None
        kept, number = keep(chunk), len(self._entries)
        like, earlier = self._last_of_type.get(type(chunk), (None, None))
        self._last_of_type[type(chunk)] = number, kept
        changes = [["set", [], kept]] if like is None else delta(earlier, kept)
        self._pieces.feed(kept["value"])
        places = [path for _, path, *_ in changes] if all(verb == "set" for verb, *_ in changes) else None
        if like is None:
            entry, places = kept, None
        elif like == number - 1 and places is not None and places == self._places:
            entry = [value for *_, value in changes]
        else:
            entry = {"like": like, "changes": changes}
        self._places = places
        self._entries.append(entry)
        return kept["value"]

    def entries(self) -> list[Json] | None:
        """None if a chunk is missing, or if pieces add up to a credential, which the redactor missed in each."""
        self._enter_waiting()
        self._pieces.flush()
        return None if self._pieces.has_redacted or len(self._entries) < self._count else self._entries


def kept_chunks(entries: list[Json] | None) -> list[Json]:
    """Each chunk of a transcript, as `keep` gave it."""
    if entries is None:
        raise Refused("its stream was redacted or not recorded whole")
    chunks: list[Json] = []
    changes: list[Operation] = []
    for entry in entries:
        if isinstance(entry, list):
            changes = [["set", path, value] for (_, path, _), value in zip(changes, entry, strict=True)]
            chunks.append(apply(chunks[-1], changes))
        elif "like" in entry:
            changes = entry["changes"]
            chunks.append(apply(chunks[entry["like"]], changes))
        else:
            chunks.append(entry)
    return chunks
