"""Lays a picture out as cells, each tagged with its box or arrow. Styling comes later and moves nothing."""

import itertools
from dataclasses import dataclass, field

from rich.cells import cell_len

from agdbg.diagram.columns import place, ports
from agdbg.diagram.layers import Chain, Item, layer
from agdbg.diagram.picture import Arrow, Box, Picture
from agdbg.diagram.tracks import Hop, route

UP, DOWN, LEFT, RIGHT = 1, 2, 4, 8
BOX_HEIGHT = 3


@dataclass
class PlacedBox:
    box: Box
    left: int
    top: int
    width: int
    loops: list[Arrow]
    ports: dict[tuple[int, int], tuple[Arrow, bool]] = field(default_factory=dict)
    """For each border cell that an arrow meets: the arrow, and whether its head is there."""


@dataclass
class Row:
    boxes: list[PlacedBox] = field(default_factory=list)
    strokes: dict[int, list[tuple[Arrow, int]]] = field(default_factory=dict)
    """For each column, the arrows that pass it and the directions in which each leaves the cell."""
    labels: dict[int, Arrow] = field(default_factory=dict)
    """By the column at which the label starts."""


@dataclass
class Layout:
    rows: list[Row]
    boxes: dict[str, PlacedBox]
    width: int

    def box_at(self, x: int, y: int) -> PlacedBox | None:
        on_row = self.rows[y].boxes if 0 <= y < len(self.rows) else []
        return next((each for each in on_row if each.left <= x < each.left + each.width), None)


def lay_out(picture: Picture) -> Layout:
    if not picture.boxes:
        return Layout([], {}, 0)
    rows, chains = layer(picture)
    place(rows, chains)
    hops = _hops(rows)
    tops, y = [], 0
    for number, row in enumerate(rows):
        tops.append(y)
        y += _height(number) + route([hops[item, lower] for item in row for lower in item.below])

    layout = Layout([Row() for _ in range(y)], {}, 0)
    for item in itertools.chain.from_iterable(rows):
        layout.width = max(layout.width, item.left + item.width)
        if item.box is not None:
            placed = layout.boxes[item.box.node.id] = PlacedBox(
                item.box, item.left, tops[item.row], item.width, item.loops
            )
            for line in layout.rows[placed.top : placed.top + BOX_HEIGHT]:
                line.boxes.append(placed)
    for chain in chains:
        _draw(layout, chain, hops, tops)
    return layout


def _height(row: int) -> int:
    return 1 if row % 2 else BOX_HEIGHT


def _hops(rows: list[list[Item]]) -> dict[tuple[Item, Item], Hop]:
    items = list(itertools.chain.from_iterable(rows))
    entries = {item: ports(item, item.above) for item in items if item.box}
    hops = {}
    for item in items:
        exits = ports(item, item.below) if item.box else {}
        for lower in item.below:
            hops[item, lower] = Hop(exits.get(lower, item.centre), entries.get(lower, {}).get(item, lower.centre))
    return hops


def _draw(layout: Layout, chain: Chain, hops: dict[tuple[Item, Item], Hop], tops: list[int]) -> None:
    first, last = chain.items[0], chain.items[-1]
    corners = [(hops[first, chain.items[1]].top, tops[first.row] + BOX_HEIGHT - 1)]
    for upper, lower in itertools.pairwise(chain.items):
        for track, column in hops[upper, lower].turns:
            y = tops[upper.row] + _height(upper.row) + track
            corners += [(corners[-1][0], y), (column, y)]
        if lower.label:
            layout.rows[tops[lower.row]].labels[lower.centre - cell_len(lower.label) // 2] = chain.arrow
    corners.append((corners[-1][0], tops[last.row]))

    cells = [corners[0]]
    for x, y in corners[1:]:
        while (here := cells[-1]) != (x, y):
            cells.append((here[0] + (x > here[0]) - (x < here[0]), here[1] + (y > here[1])))
    for before, (x, y), after in zip(cells, cells[1:], cells[2:], strict=False):
        directions = sum(UP if b < y else DOWN if b > y else LEFT if a < x else RIGHT for a, b in (before, after))
        layout.rows[y].strokes.setdefault(x, []).append((chain.arrow, directions))
        layout.width = max(layout.width, x + 1)
    for item, cell, is_head in ((first, cells[0], chain.points_up), (last, cells[-1], not chain.points_up)):
        assert item.box is not None
        layout.boxes[item.box.node.id].ports[cell] = chain.arrow, is_head or chain.arrow.is_two_way
