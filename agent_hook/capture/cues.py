"""Finds, in one pass over a text, every place where a credential or its name could begin."""

import functools
import re
from collections.abc import Callable, Mapping

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

Places = dict[bytes, list[int]]
"""For each cue that occurs, where it does, in order."""
_Test = Callable[[bytes, int], re.Match[bytes] | None]

_CHUNK = 2**18
"""The search makes a tuple for each find, so a long text is searched in parts."""
_MOST_PLACES = 2**20
_TELLING_BYTES = 4
SHORT_TEXT = 2048
"""Most of these hold no cue, and one call can tell."""


def folded(text: str) -> bytes:
    """In lower case, with one byte for each character, so that a place in it is the same place in `text`."""
    return text.encode("ascii", "replace").lower()


class CueFinder:
    def __init__(self, sequels: Mapping[bytes, bytes]) -> None:
        """For each cue, a pattern for what must follow it. `cred` in `credit` then costs one match, and no more."""
        self._sequels = sequels
        self._whole = _Search(sequels)
        self.search = self._whole.search

    @functools.cached_property
    def _parts(self) -> "list[_Search]":
        """SIMD tells a few cues apart by their first four bytes, and many by fewer, with a false alarm every few words.

        So for a long text, three searches take a third of the time of one.
        """
        short = [cue for cue in self._sequels if len(cue) < _TELLING_BYTES]
        rest = sorted(self._sequels.keys() - short)
        groups = short, rest[: len(rest) // 2], rest[len(rest) // 2 :]
        return [_Search({cue: self._sequels[cue] for cue in group}) for group in groups if group]

    def finds_any(self, lower: bytes) -> bool:
        """For a short text."""
        whole = self._whole
        for index, start, _ in whole.search(lower):  # A generator would cost more than the search.
            if (whole.tests[index] or whole.test_for(index))(lower, start):
                return True
        return False

    def places(self, lower: bytes) -> tuple[Places, int]:
        """Also returns how far it has looked, which is short of the end only in a text that is full of cues."""
        places: Places = {}
        seen = 0
        for offset in range(0, len(lower), _CHUNK):
            if seen > _MOST_PLACES:
                return _in_order(places), offset
            for each in self._parts if len(lower) >= SHORT_TEXT else (self._whole,):
                seen += each.add_places(lower, offset, places)
        return _in_order(places), len(lower)


class _Search:
    def __init__(self, sequels: Mapping[bytes, bytes]) -> None:
        self._sequels, self._cues = sequels, sorted(sequels)
        # Only a leftmost search of at most 64 patterns uses SIMD. It skips a cue that begins inside the one it found.
        self.search = BytesAhoCorasick(
            self._cues, matchkind=MatchKind.LeftmostLongest, implementation=Implementation.DFA
        ).find_matches_as_indexes
        self._longest = max(map(len, self._cues))
        self.tests: list[_Test | None] = [None] * len(self._cues)
        self._inner: dict[int, list[tuple[int, bytes]]] = {}

    def add_places(self, lower: bytes, offset: int, places: Places) -> int:
        """Of the chunk at `offset`. Returns how many it had to look at."""
        tests, finds = self.tests, self.search(lower[offset : offset + _CHUNK + self._longest])
        for index, start, _ in finds:
            if found := (tests[index] or self.test_for(index))(lower, offset + start):
                for shift, cue in self._inner[index] if found.lastindex else ((0, self._cues[index]),):
                    if start + shift < _CHUNK and lower.startswith(cue, offset + start + shift):
                        places.setdefault(cue, []).append(offset + start + shift)
        return len(finds)

    def test_for(self, index: int) -> _Test:
        """It passes if another cue begins inside this one, which its one group then shows, or if the sequel follows."""
        cue = self._cues[index]
        inner = [
            (shift, other)
            for shift in range(len(cue))
            for other in self._cues
            if (shift or other != cue) and (other.startswith(cue[shift:]) or cue.startswith(other, shift))
        ]
        spellings = b"|".join(re.escape(cue[:shift] + other) for shift, other in inner) or b"(?!)"
        self._inner[index] = [(0, cue), *inner]
        self.tests[index] = test = re.compile(b"(%b)|%b(?:%b)" % (spellings, re.escape(cue), self._sequels[cue])).match
        return test


def _in_order(places: Places) -> Places:
    for found in places.values():
        found.sort()
    return places
