"""Spares a comparison the parts that it has already been through.

A prompt or a state is compared at every turn, and shares most of its objects with the one before. So only what is new
needs a look, and a long conversation costs no more than the sum of its messages.
"""

from collections.abc import Iterator

from agent_hook.protocol.deltas import common_ends, keys_not_identical
from agent_hook.protocol.identity import not_identical
from agent_hook.protocol.values import ABSENT, Json, Path, is_object


class Series:
    """Pairs of values that follow one another, such as one model's recorded and live prompts."""

    def __init__(self) -> None:
        self._agreed: tuple[Json, Json] = ABSENT, ABSENT
        self._seen: Json = ABSENT

    def agree(self, old: Json, new: Json) -> None:
        self._agreed = old, new

    def settled(self, old: Json, new: Json) -> Json:
        """`old`, with the very objects of `new` wherever neither has changed since they last agreed."""
        return _settled(old, new, *self._agreed)

    def unseen(self, value: Json, root: Path) -> Iterator[tuple[Path, Json]]:
        """The parts of `value` that the last one given here did not have."""
        seen, self._seen = self._seen, value
        return _unseen(value, seen, root)


def _settled(old: Json, new: Json, last_old: Json, last_new: Json) -> Json:
    if old is last_old and new is last_new:
        return new
    if is_object(old) and is_object(new) and is_object(last_old) and is_object(last_new):
        return {
            key: _settled(part, new[key], last_old[key], last_new[key])
            if key in new and key in last_old and key in last_new
            else part
            for key, part in old.items()
        }
    if type(old) is type(new) is type(last_old) is type(last_new) is list:
        if len(last_old) != len(last_new) and _extends(last_old, old) and _extends(last_new, new):
            return new[: len(last_new)] + old[len(last_old) :]
        shared = min(map(len, (old, new, last_old, last_new)))
        items = new[:shared] + old[shared:]
        for at in {*not_identical(last_old, old), *not_identical(last_new, new)}:
            if at < shared:
                items[at] = _settled(old[at], new[at], last_old[at], last_new[at])
        return items
    return old


def _extends(earlier: list[Json], later: list[Json]) -> bool:
    return common_ends(earlier, later)[0] == len(earlier)


def _unseen(value: Json, seen: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if value is seen:
        return
    if is_object(value) and is_object(seen):
        for key in keys_not_identical(seen, value):
            yield from _unseen(value[key], seen.get(key, ABSENT), (*path, key))
    elif type(value) is type(seen) is list:
        for at in not_identical(seen, value):
            yield from _unseen(value[at], seen[at], (*path, at))
        yield from (((*path, at), value[at]) for at in range(len(seen), len(value)))
    else:
        yield path, value
