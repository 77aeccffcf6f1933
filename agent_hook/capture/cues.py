"""Finds, in one pass over a text, every place where a credential or its name could begin."""

from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

Places = dict[bytes, list[int]]
"""For each cue that occurs, where it does, in order."""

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
        self._overlaps: dict[int, tuple[tuple[bytes, ...], list[tuple[int, bytes]]]] = {}

    def places(self, lower: bytes) -> tuple[Places, int]:
        """Also returns how far it has looked, which is short of the end only in a text that is full of cues."""
        places: Places = {}
        for offset in range(0, len(lower), _CHUNK):
            if offset and sum(map(len, places.values())) > _MOST_PLACES:
                return places, offset
            part = lower[offset : offset + _CHUNK + self._longest]
            for index, start, _ in self.search(part):
                spellings, inner = self._overlaps.get(index) or self._overlaps_of(index)
                if start < _CHUNK:
                    places.setdefault(self._cues[index], []).append(offset + start)
                if part.startswith(spellings, start):
                    for shift, cue in inner:
                        if start + shift < _CHUNK and part.startswith(cue, start + shift):
                            places.setdefault(cue, []).append(offset + start + shift)
        return places, len(lower)

    def _overlaps_of(self, index: int) -> tuple[tuple[bytes, ...], list[tuple[int, bytes]]]:
        """The other cues that can begin inside this one: how each pair is spelled, and how far in the other begins."""
        cue = self._cues[index]
        inner = [
            (shift, other)
            for shift in range(len(cue))
            for other in self._cues
            if (shift or other != cue) and (other.startswith(cue[shift:]) or cue.startswith(other, shift))
        ]
        self._overlaps[index] = tuple(cue[:shift] + other for shift, other in inner), inner
        return self._overlaps[index]
