"""OTLP's protobuf encoding: the body of an export request, or a collector's file of them, each after its length."""

from collections.abc import Iterator

from agdbg.errors import BadInput
from agent_hook.protocol.values import Json

_LENGTH_BYTES = 4
_FIRST_FIELD = b"\n"
_SECOND_FIELD = b"\x12"


def recognises(data: bytes) -> bool:
    """The tag of the first field is also a line feed, but that of the second is a byte which UTF-8 JSON cannot hold."""
    is_framed = data.startswith(b"\0") and data.startswith(_FIRST_FIELD, _LENGTH_BYTES)
    is_bare = data.startswith(_FIRST_FIELD) and not data.startswith(b"\0", 1)
    return (is_framed or is_bare) and _SECOND_FIELD in data


def as_json(data: bytes) -> list[Json]:
    try:
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
    except ImportError:
        raise BadInput(
            "it looks like OTLP protobuf, which needs agdbg's `otlp` extra: pip install opentelemetry-proto"
        ) from None
    try:
        return [MessageToDict(TracesData.FromString(message)) for message in _messages(data)]
    except DecodeError as error:
        raise BadInput(f"it looks like OTLP protobuf, but is cut short or holds no traces: {error}") from None


def _messages(data: bytes) -> Iterator[bytes]:
    if data.startswith(_FIRST_FIELD):
        yield data
        return
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start])
        if end > len(data):
            raise BadInput("it looks like OTLP protobuf, but its last message is cut short")
        yield data[start:end]
