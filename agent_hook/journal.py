"""The append-only recording. The calling thread writes it, unbuffered, so `kill -9` loses nothing."""

import os
import re
import secrets
import threading
import time
from typing import Any

import msgspec

from agent_hook.capture.scalars import LongText
from agent_hook.home import private_folder
from agent_hook.protocol.events import Event, Header, Value
from agent_hook.protocol.values import Json, reference
from agent_hook.shield import say


class LineWriter:
    """Numbers events and encodes them, writing each long string once."""

    def __init__(self) -> None:
        self.seq = 0
        self._values = 0
        self._identity = object()
        # Re-entrant: a signal handler or a finalizer may record while its thread is already writing.
        self._lock = threading.RLock()
        self._encode = msgspec.json.Encoder(enc_hook=self._refer_to_text).encode

    def append(self, line: bytes) -> None:
        raise NotImplementedError

    def write_header(self, header: Header) -> None:
        self.header_line = self._encode(header) + b"\n"
        self.append(self.header_line)

    def write(self, event: Event, when: float = 0.0) -> int:
        with self._lock:
            event.seq = self.seq = self.seq + 1
            event.time = when or self.now()
            self.append(self._encode(event) + b"\n")
        return event.seq

    def now(self) -> float:
        return 0.0

    def write_value(self, value: Value) -> int:
        with self._lock:
            value.id = self._values = self._values + 1
            line = self._encode(value) + b"\n"
            self.append(line)
        return len(line)

    def _refer_to_text(self, text: Any) -> Json:
        if not isinstance(text, LongText):
            raise TypeError(f"a {type(text).__name__} reached the journal without being captured")
        if text.written is None or text.written[0] is not self._identity:
            value = Value(id=0, value=str(text))
            self.write_value(value)
            text.written = self._identity, value.id
        return reference(text.written[1])


class Journal(LineWriter):
    def __init__(self, header: Header, *, is_kept: bool = True) -> None:
        super().__init__()
        self.size = 0
        self.lost = 0
        self.path: str | None = None
        self._descriptor = -1
        self._writable = is_kept
        if is_kept:
            self._create(header)
        self.write_header(header)

    def _create(self, header: Header) -> None:
        try:
            label = re.sub(r"[^\w.-]+", "_", header.name)[:40]
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{header.pid}-{secrets.token_hex(4)}.jsonl"
            path = private_folder("recordings") / name
            self._descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
            self.path = str(path)
        except OSError as error:
            self._give_up(error)

    def now(self) -> float:
        return round(time.time(), 6)

    def read(self, offset: int, most: int) -> bytes:
        if self.size == 0:
            return self.header_line[offset:]
        return os.pread(self._descriptor, max(0, min(most, self.size - offset)), offset)

    def disown(self) -> None:
        """In a forked child, whose calls still open belong to the parent's recording."""
        self._lock = threading.RLock()
        self._writable = False

    def append(self, line: bytes) -> None:
        if self._writable:
            try:
                written = os.write(self._descriptor, line)
                while written < len(line):
                    written += os.write(self._descriptor, line[written:])
                self.size += written
                return
            except OSError as error:
                self._give_up(error)
        self.lost += 1

    def _give_up(self, error: OSError) -> None:
        # Later lines would refer to lost ones, so the recording ends here rather than resuming with holes.
        self._writable = False
        say(f"cannot write the recording ({error.strerror}). The program goes on, and holds still work.")
