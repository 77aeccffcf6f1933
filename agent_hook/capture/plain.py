"""Encodes a value that is JSON already, without copying it, and searches the bytes for credentials once."""

import gc
from typing import Any

import msgspec

from agent_hook.capture.clock import Clock
from agent_hook.capture.redact import has_no_cue
from agent_hook.capture.scalars import LONG_TEXT
from agent_hook.protocol.values import TAG, Json

_DEEPEST = 8
_LARGE = 1024
_is_dict = dict.__instancecheck__
encode = msgspec.json.Encoder().encode


def decoded(captured: Json) -> Json:
    return msgspec.json.decode(captured) if type(captured) is msgspec.Raw else captured


def encode_plain(value: Any, most_members: int, clock: Clock) -> tuple[bytes, list[Any], list[Any]] | None:
    """The JSON of a dict or a list, the containers in it, and all that those hold.

    None unless capture would change nothing in it. Raises for a lone surrogate.
    """
    parts: list[Any] = []
    held: list[Any] = []
    level = [value]
    for _ in range(_DEEPEST):
        size = sum(map(len, level))
        if size > most_members - len(held) or (size > _LARGE and clock.is_late()):
            return None
        members = gc.get_referents(*level)
        if len(members) != size:  # A dict shows the collector its keys too, unless they are all strings.
            return None
        parts += level
        held += members
        level = []
        for member in members:
            cls = type(member)
            if cls is str:
                if len(member) >= LONG_TEXT:
                    return None
            elif cls is dict or cls is list:
                level.append(member)
            elif cls is float:
                if member - member:  # Only NaN and the infinities.
                    return None
            elif not (cls is bool or member is None or (cls is int and member.bit_length() < 64)):
                return None
        if not level:
            break
    else:
        return None
    keys: set[str] = set().union(*filter(_is_dict, parts))
    if TAG in keys or (keys and max(map(len, keys)) >= LONG_TEXT):
        return None
    encoded = encode(value)
    # Another thread may have put in what msgspec would encode, but capture must not.
    return (encoded, parts, held) if has_no_cue(encoded) and gc.get_referents(*parts) == held else None
