"""One JSON array that arrives member by member. A frame is a member, with the bracket or comma before it."""

import json
from collections.abc import Iterable

from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.values import Json

MEDIA_TYPE = "application/json"
_BETWEEN = b"[, \t\r\n"
_DECODER = json.JSONDecoder()


def _start(data: bytes | bytearray) -> int:
    return len(data) - len(data.lstrip(_BETWEEN))


def frame_end(data: bytearray, searched: int) -> int | None:
    if data.find(b"}", searched) < 0:
        return None
    try:
        return _DECODER.raw_decode(data.decode("latin-1"), _start(data))[1]  # In Latin-1, an index counts bytes.
    except (ValueError, RecursionError):
        return None


def read(frame: bytes) -> Json:
    return parsed(frame.lstrip(_BETWEEN))


def rewrite(frame: bytes, event: Json) -> bytes:
    return frame[: _start(frame)] + json.dumps(event).encode()


def body(events: Iterable[Json]) -> bytes:
    return ("[" + "\n,\n".join(map(json.dumps, events)) + "\n]").encode()
