"""An edit as "these lines, or these items, become those", which still fits once the rest of a prompt has changed."""

import difflib
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.values import ABSENT, Json

_LEAST_LIKENESS = 0.6


class Replacement(NamedTuple):
    old: Json
    new: Json


def _pieces(value: str | list[Json]) -> list[Json]:
    return value.split("\n") if isinstance(value, str) else value


def identity(piece: Json) -> str:
    """A message is known by what it says, since frameworks give it new ids and times."""
    if isinstance(piece, dict) and (message := read_message(piece)).parts:
        piece = [message.role, [(part.kind, part.name, part.value) for part in message.parts]]
    return json.dumps(piece, sort_keys=True)


def _places(wanted: Sequence[str], among: Sequence[str]) -> list[int]:
    return [at for at in range(len(among) - len(wanted) + 1) if among[at : at + len(wanted)] == wanted]


def _words(piece: Json) -> list[str]:
    """Of a line or a system message, which a program often fills with the date or the user's name."""
    if isinstance(piece, dict) and (message := read_message(piece)).role in ("system", "developer"):
        return message.text.split()
    return piece.split() if isinstance(piece, str) else []


def _most_like(neighbour: Json, pieces: list[Json]) -> int | None:
    words = _words(neighbour)
    likeness = [difflib.SequenceMatcher(None, words, _words(each)).ratio() if words else 0.0 for each in pieces]
    return likeness.index(max(likeness)) if max(likeness, default=0.0) >= _LEAST_LIKENESS else None


def replaced(value: Json, old: Json, new: Json) -> Json:
    """With the first run of `old` lines or items made `new`. It is `value` itself if that is done, else `ABSENT`."""
    if not isinstance(value, type(old)):  # A long text is of a subclass.
        return ABSENT
    pieces = _pieces(value)
    now, wanted, made = (list(map(identity, _pieces(each))) for each in (value, old, new))
    for key, piece in zip(wanted, _pieces(old), strict=True):
        if key in made and key not in now:  # It only marks the place.
            others = [None if known in (*wanted, *made) else each for known, each in zip(now, pieces, strict=True)]
            if (at := _most_like(piece, others)) is not None:
                now[at] = key
    places = _places(wanted, now)
    # An edit that was made in the program's own list is still there at the next call.
    if _places(made, now) and (not places or _places(wanted, made)):
        return value
    if not places:
        return ABSENT
    start, end = places[0], places[0] + len(wanted)
    staying = dict(zip(wanted, pieces[start:end], strict=True))
    middle = [staying.get(key, piece) for key, piece in zip(made, _pieces(new), strict=True)]
    result = [*pieces[:start], *middle, *pieces[end:]]
    return "\n".join(result) if isinstance(value, str) else result


def with_own_items(wanted: Json, now: Json) -> Json:
    """A list that has gained or lost items, made of those of `now` wherever they say the same."""
    if not (isinstance(wanted, list) and isinstance(now, list)) or len(wanted) == len(now):
        return wanted
    own: dict[str, list[Json]] = {}
    for item in now:
        own.setdefault(identity(item), []).append(item)
    return [alike.pop(0) if (alike := own.get(identity(item))) else item for item in wanted]


def replacements(before: str | list[Json], after: str | list[Json]) -> Iterator[Replacement]:
    """Those that make `after` of `before`, in order. Each takes in enough neighbours to have one place."""
    pieces, wanted = list(_pieces(before)), _pieces(after)
    now, made = list(map(identity, pieces)), list(map(identity, wanted))
    for kind, old_start, old_end, start, new_end in difflib.SequenceMatcher(None, now[:], made, False).get_opcodes():
        if kind == "equal":
            continue
        end = start + old_end - old_start
        first, last = start, end
        # What is only added or dropped needs a neighbour, and a blank line would be none.
        while (first, last) != (0, len(now)) and (
            len(_places(now[first:last], now)) > 1
            or not any(pieces[first:last])
            or (kind == "delete" and (first, last) == (start, end))
        ):
            first, last = (first - 1, last) if first else (first, last + 1)
        old, new = pieces[first:last], [*pieces[first:start], *wanted[start:new_end], *pieces[end:last]]
        yield Replacement("\n".join(old), "\n".join(new)) if isinstance(before, str) else Replacement(old, new)
        pieces[start:end], now[start:end] = wanted[start:new_end], made[start:new_end]
