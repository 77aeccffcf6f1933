"""Gives each item its column, so that arrows run straight wherever there is room."""

import itertools
import statistics

from agdbg.diagram.layers import Chain, Item

_BALANCING_SWEEPS = 16
_MOST_CELLS_ADDED_TO_A_BOX = 4


def _gap(left: Item, right: Item) -> int:
    if left.to_dead_end and right.to_dead_end:  # Room for the corner of the box in which one of them ends.
        return 2
    return 2 if ((left.box or left.comb) and (right.box or right.comb)) or (left.label and right.label) else 1


def place(rows: list[list[Item]], chains: list[Chain]) -> None:
    for row in rows:
        _pack(row, [0.0] * len(row))
    for sweep in range(_BALANCING_SWEEPS):
        for row in rows if sweep % 2 == 0 else reversed(rows):
            _pack(row, [_wanted_centre(item) for item in row])
    for _ in range(2):
        for chain in sorted(chains, key=lambda chain: -len(chain.items)):
            _straighten(chain, rows)
        for leaf in filter(_is_leaf, itertools.chain.from_iterable(rows)):
            first, last = _room(leaf, rows[leaf.row])
            leaf.left = max(first, min(last - leaf.width + 1, leaf.above[0].centre - leaf.anchor))
    for row in rows:
        for item in row:
            if item.box is not None:
                _reach_arrows(item, row)
    for chain in chains * 2:
        _meet_ports(chain, rows)
    margin = min((row[0].left for row in rows if row), default=0)
    for row in rows:
        for item in row:
            item.left -= margin


def _wanted_centre(item: Item) -> float:
    near = [each.centre for each in (*item.above, *item.below) if not _is_leaf(each)]
    return statistics.median(near) if near else item.centre


def _is_leaf(item: Item) -> bool:
    return len(item.above) == 1 and not item.below


def _pack(row: list[Item], centres: list[float]) -> None:
    """The positions nearest to `centres` that keep the row's order and gaps: pool adjacent violators."""
    offsets, total = [], 0
    for index, item in enumerate(row):
        total += _gap(row[index - 1], item) if index else 0
        offsets.append(total)
        total += item.width
    pools: list[tuple[float, float, int]] = []
    for item, centre, offset in zip(row, centres, offsets, strict=True):
        # A box with one arrow gives way: the arrow can meet it anywhere along its border.
        start, weight, size = centre - item.anchor - offset, 0.01 if _is_leaf(item) else 1.0, 1
        while pools and pools[-1][0] >= start:
            earlier, its_weight, count = pools.pop()
            start = (earlier * its_weight + start * weight) / (its_weight + weight)
            weight, size = its_weight + weight, count + size
        pools.append((start, weight, size))
    starts = [round(start) for start, _, size in pools for _ in range(size)]
    for item, start, offset in zip(row, starts, offsets, strict=True):
        item.left = start + offset


def _room(item: Item, row: list[Item]) -> tuple[int, int]:
    """The leftmost and rightmost cells that the item may cover."""
    before = row[item.order - 1] if item.order else None
    after = row[item.order + 1] if item.order + 1 < len(row) else None
    return (
        before.left + before.width + _gap(before, item) if before else -(10**9),
        after.left - _gap(item, after) - 1 if after else 10**9,
    )


def _miss(column: int, box: Item) -> int:
    if box.comb:
        return abs(column - box.left)
    return max(0, box.left + 1 - column, column - (box.left + box.width - 2))


def _straighten(chain: Chain, rows: list[list[Item]]) -> None:
    """Moves the longest possible runs of the arrow into one column, under its boxes if it can."""
    top, *between, bottom = chain.items
    while between:
        low, high, length = -(10**9), 10**9, 0
        for item in between:
            first, last = _room(item, rows[item.row])
            first, last = max(low, first + item.anchor), min(high, last - (item.width - 1 - item.anchor))
            if first > last:
                break
            low, high, length = first, last, length + 1
        run, between = between[:length], between[length:]
        ends = [box for box in (top, bottom) if box in (*run[0].above, *run[-1].below)]
        ends = [box for box in ends if not _is_leaf(box)] or ends  # A leaf follows its arrow afterwards.
        now = round(statistics.median(item.centre for item in run))
        wishes = [now, *(edge for box in ends for edge in (box.left + 2, box.left + box.width - 3))]
        wishes += [box.centre for box in ends]
        alone = [box for box in ends if len(box.below if box is top else box.above) == 1]
        column = min(
            (max(low, min(high, wish)) for wish in wishes),
            key=lambda x: (
                sum(_miss(x, box) > 0 for box in ends),
                sum(_miss(x, box) for box in ends),
                sum(abs(x - box.centre) for box in alone) if len(alone) == 2 else 0,
                abs(x - now),
            ),
        )
        for item in run:
            item.left = column - item.anchor


def _meet_ports(chain: Chain, rows: list[list[Item]]) -> None:
    """An arrow that bends at both of its boxes moves under one of them, and bends once."""
    top, *between, bottom = chain.items
    ends = (ports(top, top.below)[between[0]], between), (ports(bottom, bottom.above)[between[-1]], between[::-1])
    for (column, items), (other_column, _) in zip(ends, ends[::-1], strict=True):
        run = list(next(itertools.groupby(items, key=lambda item: item.centre))[1])
        shift = column - run[0].centre
        is_straight_at_other_end = len(run) == len(items) and run[0].centre == other_column
        rooms = [(item, *_room(item, rows[item.row])) for item in run]
        fits = all(first <= item.left + shift <= last - item.width + 1 for item, first, last in rooms)
        for item in run if fits and not is_straight_at_other_end else ():
            item.left += shift


def _reach_arrows(box: Item, row: list[Item]) -> None:
    """Widens a box by a little where that spares an arrow a jog."""
    first, last = _room(box, row)
    left, right = box.left, box.left + box.width - 1
    for column in (each.centre for each in (*box.above, *box.below)):
        if _miss(column, box) <= _MOST_CELLS_ADDED_TO_A_BOX and first <= column - 1 and column + 1 <= last:
            left, right = min(left, column - 1), max(right, column + 1)
    box.left, box.width = left, right - left + 1


def ports(box: Item, neighbours: list[Item]) -> dict[Item, int]:
    """The column at which each neighbour's arrow meets the box's border, in the neighbours' own order."""
    if box.comb:
        return dict.fromkeys(neighbours, box.left)
    ordered = sorted(neighbours, key=lambda item: item.order)
    first, last = box.left + 1, box.left + box.width - 2
    # An arrow that must bend anyway comes in further, so that the bend is a clear turn and not a one-cell jog.
    inset = 1 if box.width >= 2 * len(ordered) + 5 else 0
    columns = [
        x if first <= x <= last else first + inset if x < first else last - inset for x in (i.centre for i in ordered)
    ]
    for index in range(1, len(columns)):
        columns[index] = max(columns[index], columns[index - 1] + 2)
    for index in reversed(range(len(columns))):
        columns[index] = min(columns[index], columns[index + 1] - 2 if index + 1 < len(columns) else last)
    return dict(zip(ordered, columns, strict=True))
