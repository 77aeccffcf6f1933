"""One JSON value on each line."""

import json
from collections.abc import Iterable

from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.values import Json

MEDIA_TYPE = "application/x-ndjson"


def frame_end(data: bytearray, searched: int) -> int | None:
    return data.find(b"\n", searched) + 1 or None


def read(frame: bytes) -> Json:
    return parsed(frame)


def rewrite(frame: bytes, event: Json) -> bytes:
    return body([event])


def body(events: Iterable[Json]) -> bytes:
    return "".join(f"{json.dumps(event)}\n" for event in events).encode()
