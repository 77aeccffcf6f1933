"""The append-only recording. The calling thread writes it, unbuffered, so `kill -9` loses nothing.

It is not mapped into memory, because a full disk would then kill the agent.
"""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agent_hook import unguarded
from agent_hook.capture.scalars import LongText
from agent_hook.capture.tracker import Version
from agent_hook.protocol.deltas import Operation
from agent_hook.protocol.events import Continuation, Event, Header, Value
from agent_hook.protocol.segments import Ongoing, gap_marks
from agent_hook.protocol.values import Json, reference
from agent_hook.storage.home import private_folder, write_all
from agent_hook.storage.recording_files import Piece, RecordingFiles, SegmentFile, automatic_name, earlier_segment
from agent_hook.storage.retention import Pruner
from agent_hook.storage.system import system

# Spaces after the header, where the count of lost events fits when the disk has no room for another byte.
_ROOM_FOR_LOSSES = len(',"lost_events":999999999999')


class LineWriter:
    """Numbers events and encodes them, writing each long string once."""

    def __init__(self) -> None:
        self.seq = 0
        self._values = 0
        self._values_before_segment = 0
        self._bytes_repeated = 0
        """In this segment, of what an earlier one has too."""
        self._identity = object()
        # Re-entrant: a signal handler or a finalizer may record while its thread is already writing.
        self._lock = threading.RLock()
        encoder = msgspec.json.Encoder(enc_hook=self._refer)
        self._encode, self._encode_lines = encoder.encode, encoder.encode_lines

    def append(self, line: bytes) -> None:
        raise NotImplementedError

    def write_header(self, header: Header) -> None:
        self.append(self._encode_lines((header,)))

    def write(self, event: Event, when: float = 0.0) -> int:
        event.seq = self.seq = self.seq + 1
        event.time = when
        self.append(self._encode_lines((event,)))
        return event.seq

    def write_value(self, value: Value) -> int:
        with self._lock:
            value.id = self._values = self._values + 1
            line = self._encode_lines((value,))
            self.append(line)
        return len(line)

    def write_version(self, version: Version, base: Version | None, operations: list[Operation]) -> int:
        with self._lock:
            if base is not None and base.id > self._values_before_segment:
                value = Value(id=0, base=base.id, operations=operations)
            else:
                value = Value(id=0, value=version.json)
            written, version.id = self.write_value(value), value.id
            self._bytes_repeated += written if base is not None and value.base is None else 0
        return written

    def _refer(self, shared: Any) -> Json:
        if type(shared) is Version:
            if shared.id <= self._values_before_segment:
                self.write_version(shared, shared, [])
            return reference(shared.id)
        if not isinstance(shared, LongText):
            raise TypeError(f"a {type(shared).__name__} reached the journal without being captured")
        if shared.written is None or shared.written[0] is not self._identity:
            value = Value(id=0, value=str(shared))
            written = self.write_value(value)
            self._bytes_repeated += written if shared.written else 0
            shared.written = self._identity, value.id
        return reference(shared.written[1])


class Journal(LineWriter):
    def __init__(self, header: Header, pruner: Pruner | None = None, *, is_kept: bool = True) -> None:
        super().__init__()
        self.header = header
        self.lost = 0
        self.path: str | None = None
        self.failure: OSError | None = None
        """Why the recording has ended."""
        self.on_failure: Callable[[OSError], object] = lambda error: None
        self._pruner = pruner
        self._ongoing = Ongoing()
        self._file: SegmentFile | None = None
        self._descriptor = -1
        """Of the file, while it can be written."""
        self._header_line = self._padded(header)
        self._opening: list[bytes] | None = None
        self._bytes_written = 0
        self._next_look = pruner.bytes_between_looks if pruner else math.inf
        try:
            if is_kept:
                self._publish(private_folder("recordings") / automatic_name(header), header, b"")
        except OSError as error:
            self.failure = error

    def _padded(self, header: Header) -> bytes:
        return self._encode(header) + b" " * _ROOM_FOR_LOSSES + b"\n"

    def write(self, event: Event, when: float = 0.0) -> int:
        with self._lock:
            if self._bytes_written > self._next_look:
                self._keep_to_cap()
            event.seq = self.seq = self.seq + 1
            event.time = when or time.time()
            self.append(self._encode_lines((event,)))
            if self._descriptor < 0:
                self._count_loss()
            else:
                self._ongoing.hear(event)
        return event.seq

    def append(self, line: bytes) -> None:
        if self._opening is not None:
            self._opening.append(line)
        elif self._descriptor >= 0:
            written = 0
            try:
                written = unguarded.write(self._descriptor, line)
                while written < len(line):
                    written += unguarded.write(self._descriptor, line[written:])
                self._bytes_written += written
            except OSError as error:
                with contextlib.suppress(OSError):
                    system.truncate(self._descriptor, os.fstat(self._descriptor).st_size - written)
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        # Later lines would refer to lost ones, so the recording ends here rather than resuming with holes.
        self._descriptor, self._next_look, self.failure = -1, math.inf, error
        self._ongoing = Ongoing()
        self.on_failure(error)

    def _count_loss(self) -> None:
        self.lost += 1
        if self._file is not None and self._file.header is not None:
            counted = self._encode(replace(self._file.header, lost_events=self.lost))
            with contextlib.suppress(OSError):
                system.write_at(self._file.descriptor, counted, 0)

    # Segments.

    @unguarded.off_the_loop()
    def _keep_to_cap(self) -> None:
        assert self._pruner is not None
        self._next_look = math.inf
        try:
            # Never for less than was repeated, or a state that is larger than a segment would be written at each event.
            if self._bytes_written > self._pruner.segment_bytes + 2 * self._bytes_repeated:
                self._roll()
        except OSError as error:
            self._give_up(error)
        finally:
            if self._descriptor >= 0:
                self._next_look = self._bytes_written + self._pruner.bytes_between_looks
            self._pruner.request()

    def _roll(self) -> None:
        assert self._file is not None and self.path is not None
        number, after_seq = self._file.continues.number if self._file.continues else 1, self.seq
        self._opening = lines = []
        try:
            self._forget_values()
            for event in (*self._ongoing.again(), *gap_marks(1, after_seq, time.time(), self._ongoing.runs)):
                lines.append(self._encode_lines((event,)))
            opening = b"".join(lines)
            continues = Continuation(
                number=number + 1, offset=self._file.end, after_seq=after_seq, opening_bytes=len(opening)
            )
            if system.set_aside(Path(self.path), earlier_segment(Path(self.path), number)):
                self._publish(Path(self.path), replace(self.header, continues=continues), opening)
            else:  # This segment goes on until the next look.
                self._forget_values()
        except BaseException:  # Such as Ctrl-C. The values of the opening are in no file.
            self._forget_values()
            raise
        finally:
            self._opening = None

    def _forget_values(self) -> None:
        self._identity, self._values_before_segment = object(), self._values

    def _publish(self, path: Path, header: Header, opening: bytes) -> None:
        """The name passes to a segment that is already locked and readable, so a kill at any moment leaves one."""
        draft = path.with_name(f".{path.name}")
        file = SegmentFile(system.create_segment(draft), header).pin()
        try:
            write_all(file.descriptor, self._padded(header) + opening)
            system.replace(draft, path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        self._file, self._descriptor, self.path = file, file.descriptor, str(path)
        self._bytes_written = self._bytes_repeated = len(opening)

    # Reading, by offsets into all that was ever written.

    @property
    def size(self) -> int:
        # Asked of the file: Ctrl-C can come between a write and its counting.
        file = self._file
        return file.end if file else len(self._header_line)

    def piece(self, offset: int, most: int) -> Piece:
        """At `offset`, or at the start of the next segment that is still there."""
        file = self._holding(offset)
        return file.piece(offset, most) if file else Piece(offset, self._header_line[offset:])

    def read(self, offset: int, most: int) -> bytes:
        """Nothing, if that segment was removed."""
        file = self._holding(offset)
        return file.read(offset, most) if file and file.offset <= offset else b""

    def _holding(self, offset: int) -> SegmentFile | None:
        file = self._file
        if file is not None and self.path is not None and offset < file.offset:
            with contextlib.suppress(OSError):
                return RecordingFiles(Path(self.path)).holding(offset)
        return file

    def discard(self) -> None:
        """For a process that runs without the hook after all."""
        if self.path is not None:
            with contextlib.suppress(OSError):
                os.unlink(self.path)

    def disown(self) -> None:
        """In a forked child, whose calls still open belong to the parent's recording."""
        self._lock = threading.RLock()
        if self._file is not None:
            self._file.close()
        self._file, self._opening, self._descriptor, self._next_look = None, None, -1, math.inf
