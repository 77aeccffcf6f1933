"""Frames that have arrived and are not indexed yet."""

import collections
import tempfile

_BYTES_IN_MEMORY = 2**20


class Backlog:
    """Taking them off the connection at once lets the status and the answers behind them through."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lengths: collections.deque[int] = collections.deque()
        self._written = 0
        self._read = 0

    def __bool__(self) -> bool:
        return bool(self._lengths)

    @property
    def fraction_read(self) -> float:
        return self._read / max(1, self._written)

    def put(self, frame: bytes) -> None:
        self._file.seek(self._written)
        self._written += self._file.write(frame)
        self._lengths.append(len(frame))

    def take(self) -> bytes:
        self._file.seek(self._read)
        frame = self._file.read(self._lengths.popleft())
        self._read += len(frame)
        return frame

    def close(self) -> None:
        self._file.close()
