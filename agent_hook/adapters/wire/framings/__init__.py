"""The ways in which a stream's bytes are divided into events. Each module is a `Framing`, and does no I/O."""

import json
from collections.abc import Iterable
from typing import Protocol

import msgspec

from agent_hook.kit.values import Json


class Framing(Protocol):
    MEDIA_TYPE: str

    def frame_end(self, data: bytearray, searched: int, /) -> int | None:
        """The length of the first frame, if it is whole. The first `searched` bytes are known to hold no whole one."""

    def read(self, frame: bytes, /) -> Json:
        """The frame's event, or None if it has none."""

    def rewrite(self, frame: bytes, event: Json, /) -> bytes:
        """The frame with another event."""

    def body(self, events: Iterable[Json], /) -> bytes: ...


def parsed(data: bytes | str) -> Json:
    """None if it is not JSON."""
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:  # The standard library is slower, but also reads NaN and lone surrogates.
            return json.loads(data)
    except (ValueError, RecursionError):
        return None
