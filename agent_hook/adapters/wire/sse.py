"""Server-sent events, as far as the providers use them."""

import json
import re
from collections.abc import Iterable

from agent_hook.protocol.values import Json

MEDIA_TYPE = "text/event-stream"
DONE = "[DONE]"
_FRAME_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


def frame(event: Json) -> bytes:
    if event == DONE:
        return f"data: {DONE}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def body(events: Iterable[Json]) -> bytes:
    return b"".join(map(frame, events))


def split(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole frames in `data`, byte for byte, and what is left over."""
    frames, start = [], 0
    for end in _FRAME_END.finditer(data):
        frames.append(data[start : end.end()])
        start = end.end()
    return frames, data[start:]


def read(frame: bytes) -> Json:
    """Its event, `DONE`, or None for a comment and anything else that is not JSON."""
    data = b"\n".join(line[5:] for line in frame.splitlines() if line.startswith(b"data:")).strip()
    try:
        return DONE if data == DONE.encode() else json.loads(data)
    except ValueError:
        return None
