"""Lines two sequences up, so that as few items as possible are left without their like."""

from collections.abc import Hashable, Iterator, Sequence


def stretches(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Both sequences from start to end, in pieces: whether the two are equal there, and where each piece is.

    `difflib` is quadratic in items that repeat, and does not find the fewest changes.
    """
    # The library would compare other keys by their hashes.
    numbers: dict[Hashable, int] = {}
    left, right = ([numbers.setdefault(key, len(numbers)) for key in keys] for keys in (old, new))
    matches = [(len(old), len(new), 0)]
    if not set(left).isdisjoint(right):
        from rapidfuzz.distance import Indel

        matches = [(each.a, each.b, each.size) for each in Indel.editops(left, right).as_matching_blocks()]
    old_end = new_end = 0
    for old_start, new_start, size in matches:
        if (old_end, new_end) != (old_start, new_start):
            yield False, slice(old_end, old_start), slice(new_end, new_start)
        old_end, new_end = old_start + size, new_start + size
        if size:
            yield True, slice(old_start, old_end), slice(new_start, new_end)
