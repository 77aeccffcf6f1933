"""Server-sent events, as far as the providers use them."""

import json
import re
from collections.abc import Iterable

from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.values import Json

MEDIA_TYPE = "text/event-stream"
DONE = "[DONE]"
_FRAME_END = re.compile(rb"\n\r?\n|\r\r")
_USUAL_LINE = 4096


def frame_end(data: bytearray, searched: int) -> int | None:
    start = searched - 2 if searched > 2 else 0
    # The pattern takes ten times as long as `find` to get through a line.
    line_end = data.find(b"\n", start, start + _USUAL_LINE)
    found = _FRAME_END.search(data, line_end if line_end > start and data.find(b"\r", start, line_end) < 0 else start)
    return found.end() if found else None


def read(frame: bytes) -> Json:
    """Its event, `DONE`, or None for a comment and anything else that is not JSON."""
    if frame.startswith(b"data: {") and (event := parsed(frame[6:])) is not None:  # Most frames are one such line.
        return event
    data = b"\n".join([line[5:] for line in frame.splitlines() if line.startswith(b"data:")]).strip()
    return DONE if data == b"[DONE]" else parsed(data)


def _frame(event: Json) -> bytes:
    if event == DONE:
        return f"data: {DONE}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def rewrite(frame: bytes, event: Json) -> bytes:
    return _frame(event)


def body(events: Iterable[Json]) -> bytes:
    return b"".join(map(_frame, events))
