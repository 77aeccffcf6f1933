"""AWS's binary event stream. An event is `{its type: its payload}`, as boto3 gives it.

Bedrock wraps the events of a model's own format in events of the type `chunk`. Those are unwrapped here.
"""

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Iterator

from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.values import Json

MEDIA_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE, _CHECKSUM = 12, 4
_STRING = 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_PADDING = "p"


def frame_end(data: bytearray, searched: int) -> int | None:
    length = max(int.from_bytes(data[:4], "big"), _PRELUDE + _CHECKSUM)
    return length if len(data) >= length else None


def _headers(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at < len(data):
        name_end = at + 1 + data[at]
        name, size, at = data[at + 1 : name_end], _FIXED_SIZES.get(data[name_end]), name_end + 1
        if size is None:
            size, at = int.from_bytes(data[at : at + 2], "big"), at + 2
        yield name, data[at : at + size]
        at += size


def read(frame: bytes) -> Json:
    if _checksum(frame[:-_CHECKSUM]) != frame[-_CHECKSUM:] or len(frame) < _PRELUDE + _CHECKSUM:
        return None
    start = _PRELUDE + int.from_bytes(frame[4:8], "big")
    headers, payload = dict(_headers(frame[_PRELUDE:start])), parsed(frame[start:-_CHECKSUM])
    kind = headers.get(b":event-type") or headers.get(b":exception-type")
    if kind is None or not isinstance(payload, dict):
        return None
    if kind == b"chunk":
        return parsed(base64.b64decode(payload.get("bytes", "")))
    payload.pop(_PADDING, None)
    return {kind.decode(): payload}


def _checksum(data: bytes) -> bytes:
    return struct.pack(">I", zlib.crc32(data))


def _frame(event: Json) -> bytes:
    if "type" in event:
        event = {"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}
    [(kind, payload)] = event.items()
    role = "exception" if kind.endswith("Exception") else "event"
    named = {f":{role}-type": kind, ":content-type": "application/json", ":message-type": role}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value.encode())) + value.encode()
        for name, value in named.items()
    )
    content = json.dumps(payload).encode()
    lengths = struct.pack(">II", _PRELUDE + len(headers) + len(content) + _CHECKSUM, len(headers))
    message = lengths + _checksum(lengths) + headers + content
    return message + _checksum(message)


def rewrite(frame: bytes, event: Json) -> bytes:
    return _frame(event)


def body(events: Iterable[Json]) -> bytes:
    return b"".join(map(_frame, events))
