"""Finds the members of a long list or dict that changed, even deep inside, without a line of Python for each.

A conversation is captured at every stop point, and nearly all of it is as it was. So the dicts and lists inside its
members are kept in one flat list, and all that they hold is compared by identity in a few passes of C.

Python has no comparison by identity in bulk, so the items' addresses are read as bytes with `ctypes`. Without it, `id`
serves, and takes several times as long.
"""

import bisect
import collections
import gc
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, repeat
from operator import ne
from typing import Any

from agent_hook.capture.shadows import Shadow
from agent_hook.capture.shapes import storage_of
from agent_hook.protocol.identity import addresses, not_identical

_BLOCK = 1024
_NOT_WATCHED = object()
"""Stands in for a member that must be walked every time, and may not be kept alive."""


class _Parts:
    """One kind of part of all the members, in the members' order."""

    __slots__ = ("ends", "flat")

    def __init__(self) -> None:
        self.flat: list[Any] = []
        self.ends = [0]

    def owners(self, indexes: Iterable[int]) -> Iterable[int]:
        return (bisect.bisect_right(self.ends, index) - 1 for index in indexes)

    def fits(self, position: int, parts: list[Any]) -> bool:
        return len(parts) == self.ends[position + 1] - self.ends[position]

    def put(self, position: int, parts: list[Any]) -> None:
        self.flat[self.ends[position] : self.ends[position + 1]] = parts

    def append(self, parts: list[Any]) -> None:
        self.flat += parts
        self.ends.append(len(self.flat))

    def cut(self, length: int) -> None:
        del self.flat[self.ends[length] :], self.ends[length + 1 :]


class ListChanges:
    """Works on a block of members at a time, so that only the first pass over each has to wait for memory."""

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = collections.defaultdict(_Block)
        """By the position of their first member."""

    def stale(self, members: Sequence[Any]) -> list[int]:
        """The positions that must be walked again, in order. It then expects `enrol` for each."""
        for first in [each for each in self._blocks if each >= len(members)]:
            del self._blocks[first]
        firsts = range(0, len(members), _BLOCK)
        return [first + each for first in firsts for each in self._blocks[first].stale(members[first : first + _BLOCK])]

    def enrol(self, position: int, member: Any, shadow: Shadow | None, *, is_watched: bool) -> None:
        """`shadow` is None for a member that cannot change."""
        self._blocks[position - position % _BLOCK].enrol(position % _BLOCK, member, shadow, is_watched=is_watched)

    def has_any_of(self, identities: set[int]) -> bool:
        """Whether a watched member is, or holds, one of these objects."""
        return any(block.has_any_of(identities) for block in list(self._blocks.values()))

    def unwatched(self, length: int) -> list[int]:
        blocks = ((first, self._blocks.get(first) or _Block()) for first in range(0, length, _BLOCK))
        return [first + each for first, block in blocks for each in block.unwatched(min(_BLOCK, length - first))]


class _Block:
    def __init__(self) -> None:
        self._members: list[Any] = []
        self._unwatched: set[int] = set()
        self._addresses = b""
        """Of all that the members hold. It is read when first needed."""
        self._identities: set[int] = set()
        """Of the holders and the empty containers. It is filled when first needed."""
        self._kinds = self._empty, self._holders, self._held, self._sized, self._sizes, self._dicts, self._keys = [
            _Parts() for _ in range(7)
        ]

    def __len__(self) -> int:
        return len(self._members)

    def stale(self, members: Sequence[Any]) -> list[int]:
        self._cut(len(members))
        if any(self._empty.flat):  # Half the containers in a framework's message are empty, and need only this look.
            self._cut(next(iter(self._empty.owners(compress(count(), self._empty.flat))), 0))
        sizes = list(map(len, self._sized.flat))
        if sizes != self._sizes.flat:  # What follows a container of another size no longer lines up.
            self._cut(next(iter(self._sizes.owners(compress(count(), map(ne, sizes, self._sizes.flat))))))
        held = gc.get_referents(*self._holders.flat)
        found = set(not_identical(members, self._members))
        self._addresses = self._addresses or addresses(self._held.flat)
        if addresses(held) != self._addresses:
            changed = list(self._held.owners(not_identical(held, self._held.flat)))
            found.update(changed)
            if len(held) != len(self._held.flat):  # A record has gained or lost a slot, or a dict its first odd key.
                self._cut(next(iter(changed), 0))
        keys = list(chain.from_iterable(self._dicts.flat))
        if keys != self._keys.flat:  # Equality will do here, and is ten times as fast: they are all strings.
            found.update(self._keys.owners(not_identical(keys, self._keys.flat)))
        return [*sorted(each for each in found if each < len(self)), *range(len(self), len(members))]

    def enrol(self, position: int, member: Any, shadow: Shadow | None, *, is_watched: bool) -> None:
        inside: list[Any] = []
        is_watched = is_watched and (shadow is None or _gather(shadow, inside))
        parts: list[list[Any]] = [[], [], [], [], [], [], []]
        empty, holders, held, sized, sizes, dicts, keys = parts
        for each in inside if is_watched else ():
            if type(each) is not dict and type(each) is not list:
                holders.append(each)
            elif size := len(each):
                holders.append(each)
                sized.append(each)
                sizes.append(size)
                if type(each) is dict:
                    dicts.append(each)
                    keys += each
            else:
                empty.append(each)
        held += gc.get_referents(*holders)
        # Asked last, so that what another thread did since the walk is not taken for what was captured.
        is_watched = is_watched and {*map(type, keys)} <= {str}
        member = member if is_watched and (shadow is None or shadow.unchanged()) else _NOT_WATCHED
        if position < len(self._members) and not all(map(_Parts.fits, self._kinds, repeat(position), parts)):
            self._cut(position)
        if position > len(self._members):
            return
        (self._unwatched.add if member is _NOT_WATCHED else self._unwatched.discard)(position)
        if position < len(self._members):
            self._members[position] = member
            for kind, each in zip(self._kinds, parts, strict=True):
                kind.put(position, each)
            self._forget()
            return
        self._members.append(member)
        for kind, each in zip(self._kinds, parts, strict=True):
            kind.append(each)
        if self._addresses:
            self._addresses += addresses(held)
        if self._identities:
            self._identities.update(map(id, holders), map(id, empty))

    def has_any_of(self, identities: set[int]) -> bool:
        if not self._identities:
            self._identities.update(map(id, self._holders.flat), map(id, self._empty.flat))
        return not identities.isdisjoint(self._identities)

    def unwatched(self, length: int) -> list[int]:
        return [*self._unwatched, *range(len(self), length)]

    def _cut(self, length: int) -> None:
        if length < len(self):
            self._unwatched = {each for each in self._unwatched if each < length}
            del self._members[length:]
            for kind in self._kinds:
                kind.cut(length)
            self._forget()

    def _forget(self) -> None:
        self._addresses = b""
        self._identities.clear()


def _gather(shadow: Shadow, holders: list[Any]) -> bool:
    """Adds the objects whose references make up the value. False if there is more to it than those."""
    storage = [shadow.source] if shadow.read is None else storage_of(shadow.source)
    if shadow.source is None or storage is None:
        return False
    holders += storage
    return not shadow.nested or all(map(_gather, shadow.nested.values(), repeat(holders)))
