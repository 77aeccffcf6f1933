"""Reads the lines of a recording, also those from a newer hook."""

import functools

import msgspec
from msgspec import Struct

from agent_hook.protocol import events
from agent_hook.protocol.events import Line, Number, Unknown

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""What decoding damaged bytes may raise."""


@functools.cache
def _decoder() -> msgspec.json.Decoder[Line]:
    """It is slow to make, and a program that only records never needs it."""
    return msgspec.json.Decoder(
        events.Header | events.Value | events.Start | events.End | events.Chunk | events.Spent | events.Snapshot
        | events.Graph | events.Tool | events.Enter | events.Refusal | events.Emit | events.Log | events.Held
        | events.Released | events.Intervention | events.Divergence | events.Found | events.Fault
        | events.Group | events.GroupEnd | events.Tested | events.Renamed | events.Exit
    )  # fmt: skip


class _Envelope(Struct):
    type: str
    seq: Number = 0
    time: float = 0.0
    call: int | None = None


def known_lines(lines: list[bytes]) -> list[Line] | None:
    """Decoded, if each is whole and of a known type. Much quicker than asking line by line."""
    try:
        return list(map(_decoder().decode, lines))
    except UNREADABLE:
        return None


def decode_line(line: bytes) -> Line:
    """Raises one of `UNREADABLE` for a line that is no event at all."""
    try:
        decoded: Line = _decoder().decode(line)
    except msgspec.ValidationError as error:
        if "`$.type`" not in str(error):  # A known event, but damaged.
            raise
        head = msgspec.json.decode(line, type=_Envelope)
        fields = {key: value for key, value in msgspec.json.decode(line).items() if key not in head.__struct_fields__}
        return Unknown(seq=head.seq, time=head.time, call=head.call, name=head.type, fields=fields)
    return decoded
