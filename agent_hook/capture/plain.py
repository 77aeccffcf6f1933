"""Recognises a value that is JSON already, so that it can be encoded as it is, and need not be copied."""

import gc
from typing import Any

import msgspec

from agent_hook.capture.clock import Clock
from agent_hook.capture.scalars import LONG_TEXT
from agent_hook.protocol.values import Json

_DEEPEST = 8
_LARGE = 1024
encode = msgspec.json.Encoder().encode


def decoded(captured: Json) -> Json:
    return msgspec.json.decode(captured) if type(captured) is msgspec.Raw else captured


def plain_contents(value: Any, most_members: int, clock: Clock) -> tuple[list[Any], list[Any], list[str]] | None:
    """The containers in a dict or a list, all that those hold, and the strings among that.

    None if any member has another form in a recording, as a tuple, a long string or NaN does.
    """
    parts: list[Any] = []
    held: list[Any] = []
    texts: list[str] = []
    level, size, depth = [value], len(value), 0
    while level:
        depth += 1
        if depth > _DEEPEST or size + len(held) > most_members or (size > _LARGE and clock.is_late()):
            return None
        members = gc.get_referents(*level)
        if len(members) != size:  # A dict shows the collector its keys too, unless they are all strings.
            return None
        parts += level
        held += members
        level, size = [], 0
        for member in members:
            cls = type(member)
            if cls is str:
                if len(member) >= LONG_TEXT:
                    return None
                texts.append(member)
            elif cls is dict or cls is list:
                level.append(member)
                size += len(member)
            elif cls is float:
                if member - member:  # Only NaN and the infinities.
                    return None
            elif not (cls is bool or member is None or (cls is int and member.bit_length() < 64)):
                return None
    return parts, held, texts
