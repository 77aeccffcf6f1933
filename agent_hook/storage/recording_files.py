"""The files of one recording. `NAME.jsonl` is always its latest segment, and `NAME.jsonl.1` its first.

So a path that was announced stays valid. Each segment repeats what is still open, so any earlier one can go.
"""

import codecs
import contextlib
import itertools
import os
import re
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_hook.protocol.events import Header
from agent_hook.protocol.segments import leading_header, news_in
from agent_hook.storage.system import system

LONGEST_HEADER = 4 * 2**20
AUTOMATIC_NAME = re.compile(
    r"(?P<draft>\.)?(?P<recording>\d{8}-\d{6}-[\w.-]*-\d+-[0-9a-f]{8}(?P<replay>-replay)?\.jsonl)(?:\.(?P<number>\d+))?"
)
_PIECE_BYTES = 32 * 1024
"""What the debugger indexes between two looks at the keyboard: about 10 ms of work."""


def automatic_name(header: Header) -> str:
    label = re.sub(r"[^\w.-]+", "_", header.name)[:40]
    ending = "-replay" if header.replay_of else ""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{header.pid}-{os.urandom(4).hex()}{ending}.jsonl"


def earlier_segment(path: Path, number: int) -> Path:
    return Path(f"{path}.{number}")


class Piece(NamedTuple):
    """Bytes at an offset into all that a process has written. A later segment's opening is always one whole piece."""

    offset: int
    data: bytes


class SegmentFile:
    """An open file of a recording. The disk cap spares one that is pinned, until this object is dropped."""

    def __init__(self, descriptor: int, header: Header | None = None) -> None:
        self.descriptor = descriptor
        self.close = weakref.finalize(self, os.close, descriptor)
        self.close.atexit = False  # The last events are written at exit.
        self.header = header or leading_header(self._first_line())
        self.continues = self.header.continues if self.header else None
        self.offset = self.continues.offset if self.continues else 0

    @classmethod
    def open(cls, path: Path) -> "SegmentFile":
        return cls(system.open_to_read(path))

    def pin(self) -> "SegmentFile":
        system.pin(self.descriptor)
        return self

    def _first_line(self) -> bytes:
        start = system.read_at(self.descriptor, 4096, 0)
        start = start if b"\n" in start else system.read_at(self.descriptor, LONGEST_HEADER, 0)
        return start[: start.find(b"\n") + 1]

    @property
    def end(self) -> int:
        return self.offset + os.fstat(self.descriptor).st_size

    def read(self, offset: int, most: int) -> bytes:
        return system.read_at(self.descriptor, max(0, min(most, self.end - offset)), offset - self.offset)

    def piece(self, offset: int, most: int) -> Piece:
        """At `offset`, or at this segment's start if that is later."""
        offset = max(offset, self.offset)
        if self.continues is not None and offset == self.offset:
            most = len(self._first_line()) + self.continues.opening_bytes
        return Piece(offset, self.read(offset, most))


class RecordingFiles:
    """A segment, and those before it as far back as they are all there. Raises `OSError` if it cannot be opened."""

    def __init__(self, path: Path) -> None:
        self.segments = [SegmentFile.open(path)]
        latest = path.with_suffix("") if path.suffix[1:].isdecimal() else path
        with contextlib.suppress(OSError):
            while (later := self.segments[0]).continues is not None:
                earlier = SegmentFile.open(earlier_segment(latest, later.continues.number - 1))
                if earlier.end > later.offset or earlier.offset >= later.offset:
                    break
                self.segments.insert(0, earlier)

    def pin(self) -> "RecordingFiles":
        for segment in self.segments:
            segment.pin()
        return self

    def holding(self, offset: int) -> SegmentFile:
        """The segment that has this byte, or else the next."""
        return next((each for each in self.segments if offset < each.end), self.segments[-1])

    def pieces(self, offset: int) -> Iterator[Piece]:
        while (piece := self.holding(offset).piece(offset, _PIECE_BYTES)).data:
            yield piece
            offset = piece.offset + len(piece.data)

    def joined(self) -> Iterator[tuple[bytes, float]]:
        """As the bytes of one recording, each batch with the fraction done."""
        start = self.segments[0].offset
        seams = {each.offset: each.continues for each in self.segments[1:]}
        torn = {later.offset for earlier, later in itertools.pairwise(self.segments) if earlier.end < later.offset}
        for offset, data in self.pieces(start):
            done = (offset + len(data) - start) / max(1, self.segments[-1].end - start)
            if (seam := seams.get(offset)) is not None:
                data = b"(the rest of this segment is missing)\n" * (offset in torn) + news_in(data, seam.after_seq)
            yield data.removeprefix(codecs.BOM_UTF8) if offset == start else data, done
