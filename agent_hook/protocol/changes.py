"""The differences between two captured values, as a person would list them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from agent_hook.protocol.conversation import estimate_tokens
from agent_hook.protocol.deltas import common_ends, keys_not_identical
from agent_hook.protocol.lining_up import stretches
from agent_hook.protocol.replies import is_message_list, message_list_key
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, same


@dataclass(frozen=True, slots=True)
class Change:
    path: Path
    old: Json = ABSENT
    new: Json = ABSENT

    @property
    def kind(self) -> str:
        return "added" if self.old is ABSENT else "removed" if self.new is ABSENT else "changed"


def changes(old: Json, new: Json, path: Path = ()) -> Iterator[Change]:
    if old is ABSENT and not path and (is_object(new) or isinstance(new, list)):
        old = type(new)()
    if old is new:
        return
    if is_object(old) and is_object(new):
        for key in [*keys_not_identical(new, old), *itertools.filterfalse(old.__contains__, new)]:
            yield from changes(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_changes(old, new, path)
    elif not same(old, new):
        yield Change(path, old, new)


def _list_changes(old: list[Json], new: list[Json], path: Path) -> Iterator[Change]:
    head, tail = common_ends(old, new)
    left, right = old[head : len(old) - tail], new[head : len(new) - tail]
    blocks = [(0, len(left), 0, len(right))]
    if left and right:
        lined_up = stretches(_fingerprints(left), _fingerprints(right))
        blocks = [
            (here.start, here.stop, there.start, there.stop) for is_alike, here, there in lined_up if not is_alike
        ]
    for left_start, left_end, right_start, right_end in blocks:
        paired = min(left_end - left_start, right_end - right_start)
        for step in range(paired):
            yield from changes(left[left_start + step], right[right_start + step], (*path, head + right_start + step))
        for index in range(left_start + paired, left_end):
            yield Change((*path, head + index), old=left[index])
        for index in range(right_start + paired, right_end):
            yield Change((*path, head + index), new=right[index])


def _fingerprints(items: list[Json]) -> list[bytes]:
    return [msgspec.json.encode(item, enc_hook=str) for item in items]


def messages_of(state: Json) -> list[Json] | None:
    if is_message_list(state):
        return list(state)
    key = message_list_key(state)
    return None if key is None else list(state[key])


def message_growth(old: Json, new: Json) -> tuple[int, int] | None:
    """The change in the number of messages, and an estimate of the change in their tokens."""
    before, after = messages_of(old), messages_of(new)
    if before is None and after is None:
        return None
    before, after = before or [], after or []
    head, tail = common_ends(before, after)
    removed, added = (estimate_tokens(each[head : len(each) - tail]) for each in (before, after))
    return len(after) - len(before), added - removed
