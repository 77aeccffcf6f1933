"""Compares two sequences by the identity of their items, which runs none of the items' code."""

import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from operator import is_, is_not, length_hint

_BLOCK = 128
_POINTER = struct.calcsize("P")


def not_identical(old: Sequence[object], new: Sequence[object], start: int = 0) -> Iterator[int]:
    """The positions, counted from `start`, at which the two hold different objects."""
    length = min(len(old), len(new))
    if length <= _BLOCK or (read := _address_reader()) is None:
        return _one_by_one(old, new, start)
    # A conversation is compared at every stop point, and comparing addresses as bytes is several times as fast.
    old, new = tuple(old), tuple(new)
    length = min(len(old), len(new))
    before, now = read(old, length), read(new, length)
    return iter(()) if before == now else _in_blocks(old, new, start, before, now)


def are_identical(old: Sequence[object], new: Sequence[object]) -> bool:
    """Whether the two hold the very same objects."""
    if len(old) != len(new):
        return False
    return all(map(is_, old, new)) if len(old) <= _BLOCK else next(not_identical(old, new), None) is None


def addresses(items: Sequence[object]) -> bytes:
    """They stand for the items for as long as those are kept alive."""
    items, read = tuple(items), _address_reader()
    return struct.pack(f"{len(items)}P", *map(id, items)) if read is None else read(items, len(items))


def _one_by_one(old: Sequence[object], new: Sequence[object], start: int) -> Iterator[int]:
    rest = iter(old)
    differs = map(is_not, rest, new)
    while any(differs):  # Twice as fast as counting along, which makes an integer for each item.
        yield start + len(old) - length_hint(rest) - 1


def _in_blocks(old: Sequence[object], new: Sequence[object], start: int, before: bytes, now: bytes) -> Iterator[int]:
    for first in range(0, len(before) // _POINTER, _BLOCK):
        last = first + _BLOCK
        if not now.startswith(before[first * _POINTER : last * _POINTER], first * _POINTER):
            yield from _one_by_one(old[first:last], new[first:last], start + first)


@functools.cache
def _address_reader() -> Callable[[tuple[object, ...], int], bytes] | None:
    """Reads the addresses of a tuple's first items. None in a Python that does not keep them after its header."""
    try:
        from ctypes import pythonapi, string_at  # noqa: F401 (only CPython has the first)
    except ImportError:
        return None

    def read(items: tuple[object, ...], length: int) -> bytes:
        return string_at(id(items) + tuple.__basicsize__, length * _POINTER)

    sample = (read, None)
    return read if read(sample, 2) == struct.pack("2P", *map(id, sample)) else None
