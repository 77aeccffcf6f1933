"""The chunks of a stream, as a recording keeps them for a replay.

Most chunks differ from the last one of their type in a value or two, so an entry is one of:

- `{"value": …, "types": …}`: a whole chunk, as `keep` gives it
- `{"like": N, "changes": […]}`: entry N with these delta operations
- `[VALUE, …]`: the entry before, with new values at the places that it had set
"""

from typing import Any

from agent_hook.capture.scalars import capture_text
from agent_hook.codec.describing import keep
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import Operation, apply, delta
from agent_hook.protocol.values import Json, Path, leaves

MOST_CHUNKS = 100_000


class Transcript:
    def __init__(self) -> None:
        self._entries: list[Json] = []
        self._count = 0
        self._last_of_type: dict[type, tuple[int, Json]] = {}
        self._places: list[Json] | None = None
        """Those that the latest entry set, if it did nothing else."""
        self._pieces: dict[Path, list[str]] = {}

    def add(self, chunk: Any) -> None:
        self._count += 1
        if self._count > MOST_CHUNKS:
            return
        kept, number = keep(chunk), len(self._entries)
        like, earlier = self._last_of_type.get(type(chunk), (None, None))
        self._last_of_type[type(chunk)] = number, kept
        changes = [["set", [], kept]] if like is None else delta(earlier, kept)
        self._note_pieces(changes)
        places = [path for _, path, *_ in changes] if all(verb == "set" for verb, *_ in changes) else None
        if like is None:
            entry, places = kept, None
        elif like == number - 1 and places is not None and places == self._places:
            entry = [value for *_, value in changes]
        else:
            entry = {"like": like, "changes": changes}
        self._places = places
        self._entries.append(entry)

    def _note_pieces(self, changes: list[Operation]) -> None:
        for verb, path, *rest in changes:
            for place, leaf in leaves(rest[-1], tuple(path)) if verb != "delete" else ():
                if isinstance(leaf, str):
                    self._pieces.setdefault(place[-1:], []).append(leaf)

    def entries(self) -> list[Json] | None:
        """None if a chunk is missing, or if pieces add up to a credential, which the redactor missed in each."""
        is_harmless = all(capture_text(text) == text for text in map("".join, self._pieces.values()))
        return self._entries if is_harmless and len(self._entries) == self._count else None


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
