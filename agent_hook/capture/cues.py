"""Finds, in one pass over a text, every place where a credential or its name could begin."""

import collections
import itertools
import re
from collections.abc import Callable, Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

Places = dict[bytes, list[int]]
"""For each cue that occurs, where it does, in order."""
_Overlaps = tuple[Callable[[bytes, int], object], list[tuple[int, bytes]]]

_CHUNK = 2**18
"""The search makes a tuple for each find, so a long text is searched in parts."""
_MOST_PLACES = 2**20


def folded(text: str) -> bytes:
    """In lower case, with one byte for each character, so that a place in it is the same place in `text`."""
    return text.encode("ascii", "replace").lower()


class CueFinder:
    def __init__(self, cues: Iterable[bytes]) -> None:
        self._cues = sorted(set(cues))
        # Only a leftmost search of at most 64 patterns uses SIMD. It skips a cue that begins inside the one it found.
        self.search = BytesAhoCorasick(
            self._cues, matchkind=MatchKind.LeftmostLongest, implementation=Implementation.DFA
        ).find_matches_as_indexes
        self._longest = max(map(len, self._cues))
        self._overlaps: dict[int, _Overlaps] = {}

    def places(self, lower: bytes) -> tuple[Places, int]:
        """Also returns how far it has looked, which is short of the end only in a text that is full of cues."""
        places: Places = {}
        for offset in range(0, len(lower), _CHUNK):
            if offset and sum(map(len, places.values())) > _MOST_PLACES:
                return _in_order(places), offset
            part = lower[offset : offset + _CHUNK + self._longest]
            starts: dict[int, list[int]] = collections.defaultdict(list)
            for index, start, _ in self.search(part):
                starts[index].append(start)
            for index, found in starts.items():
                spelled, inner = self._overlaps.get(index) or self._overlaps_of(index)
                _note(places, self._cues[index], found, offset)
                for start in itertools.compress(found, map(spelled, itertools.repeat(part), found)):
                    for shift, cue in inner:
                        if part.startswith(cue, start + shift):
                            _note(places, cue, [start + shift], offset)
        return _in_order(places), len(lower)

    def _overlaps_of(self, index: int) -> _Overlaps:
        """The other cues that can begin inside this one: a test for any such pair, and how far in the other begins."""
        cue = self._cues[index]
        inner = [
            (shift, other)
            for shift in range(len(cue))
            for other in self._cues
            if (shift or other != cue) and (other.startswith(cue[shift:]) or cue.startswith(other, shift))
        ]
        spellings = b"|".join(re.escape(cue[:shift] + other) for shift, other in inner)
        self._overlaps[index] = re.compile(spellings or b"(?!)").match, inner
        return self._overlaps[index]


def _note(places: Places, cue: bytes, starts: list[int], offset: int) -> None:
    if offset or starts[-1] >= _CHUNK:
        starts = [offset + start for start in starts if start < _CHUNK]
    if starts:
        places.setdefault(cue, []).extend(starts)


def _in_order(places: Places) -> Places:
    for found in places.values():
        found.sort()
    return places
