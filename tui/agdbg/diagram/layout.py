"""Lays a picture out as cells, each tagged with its box or arrow. Styling comes later and moves nothing."""

import itertools
from dataclasses import dataclass, field

from rich.cells import cell_len

from agdbg.diagram.columns import place, ports
from agdbg.diagram.layers import COMB_INDENT, Chain, Item, layer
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
class Frame:
    """The border around one region of a parallel state."""

    box: Box
    left: int
    top: int
    width: int
    height: int


@dataclass
class Row:
    boxes: list[PlacedBox] = field(default_factory=list)
    strokes: dict[int, list[tuple[Arrow, int]]] = field(default_factory=dict)
    """For each column, the arrows that pass it and the directions in which each leaves the cell."""
    labels: dict[int, Arrow] = field(default_factory=dict)
    """By the column at which the label starts."""
    frames: list[Frame] = field(default_factory=list)


@dataclass
class Layout:
    rows: list[Row]
    boxes: dict[str, PlacedBox]
    width: int

    def box_at(self, x: int, y: int) -> PlacedBox | None:
        on_row = self.rows[y].boxes if 0 <= y < len(self.rows) else []
        return next((each for each in on_row if each.left <= x < each.left + each.width), None)


def lay_out(picture: Picture) -> Layout:
    if picture.regions:
        return _lay_out_regions(picture)
    if not picture.boxes:
        return Layout([], {}, 0)
    rows, chains = layer(picture)
    place(rows, chains)
    hops = _hops(rows)
    heights, tops, y = list(map(_height, rows)), [], 0
    for row in rows:
        tops.append(y)
        y += _height(row) + route([hops[item, lower] for item in row for lower in item.below])

    layout = Layout([Row() for _ in range(y)], {}, 0)
    for item in itertools.chain.from_iterable(rows):
        layout.width = max(layout.width, item.left + item.width)
        if item.box is not None:
            _add_box(layout, item, item.left, tops[item.row], item.width)
        for number, (tooth, _) in enumerate(item.comb):
            top = tops[item.row] + number * BOX_HEIGHT
            _add_box(layout, tooth, item.left + COMB_INDENT, top, item.width - COMB_INDENT)
    for chain in chains:
        _draw(layout, chain, hops, tops, heights)
    return layout


def _lay_out_regions(picture: Picture) -> Layout:
    """Side by side, and on below once a row of frames is as wide as a pane."""
    whole, left, top = Layout([], {}, 0), 0, 0
    for box, inside in picture.regions:
        part = lay_out(inside)
        width = max(part.width, cell_len(box.title) + 2) + 4
        if left and left + width > picture.room:
            left, top = 0, len(whole.rows)
        frame = Frame(box, left, top, width, len(part.rows) + 2)
        whole.rows += [Row() for _ in range(top + frame.height - len(whole.rows))]
        for row in whole.rows[top : top + frame.height]:
            row.frames.append(frame)
        _insert(part, whole, left + (width - part.width) // 2, top + 1)
        whole.width, left = max(whole.width, left + width), left + width
    return whole


def _insert(part: Layout, whole: Layout, left: int, top: int) -> None:
    for node, placed in part.boxes.items():
        placed.left, placed.top = placed.left + left, placed.top + top
        placed.ports = {(x + left, y + top): port for (x, y), port in placed.ports.items()}
        if node not in whole.boxes or not placed.box.is_outside:
            whole.boxes[node] = placed
    for row, into in zip(part.rows, whole.rows[top:], strict=False):
        into.boxes += row.boxes
        into.strokes |= {x + left: strokes for x, strokes in row.strokes.items()}
        into.labels |= {x + left: arrow for x, arrow in row.labels.items()}


def _height(row: list[Item]) -> int:
    return max((BOX_HEIGHT * (len(item.comb) or bool(item.box)) for item in row), default=0) or 1


def _add_box(layout: Layout, item: Item, left: int, top: int, width: int) -> None:
    assert item.box is not None
    placed = layout.boxes[item.box.node.id] = PlacedBox(item.box, left, top, width, item.loops)
    for line in layout.rows[top : top + BOX_HEIGHT]:
        line.boxes.append(placed)


def _hops(rows: list[list[Item]]) -> dict[tuple[Item, Item], Hop]:
    items = list(itertools.chain.from_iterable(rows))
    entries = {item: ports(item, item.above) for item in items if item.box}
    hops = {}
    for item in items:
        exits = ports(item, item.below) if item.box else {}
        for lower in item.below:
            hops[item, lower] = Hop(exits.get(lower, item.centre), entries.get(lower, {}).get(item, lower.centre))
    return hops


def _draw(
    layout: Layout, chain: Chain, hops: dict[tuple[Item, Item], Hop], tops: list[int], heights: list[int]
) -> None:
    first, last = chain.items[0], chain.items[-1]
    corners = [(hops[first, chain.items[1]].top, tops[first.row] + BOX_HEIGHT - 1)]
    for upper, lower in itertools.pairwise(chain.items):
        for track, column in hops[upper, lower].turns:
            y = tops[upper.row] + heights[upper.row] + track
            corners += [(corners[-1][0], y), (column, y)]
        if lower.label:
            layout.rows[tops[lower.row]].labels[lower.centre - cell_len(lower.label) // 2] = chain.arrow
    assert first.box is not None
    layout.boxes[first.box.node.id].ports[corners[0]] = chain.arrow, chain.points_up or chain.arrow.is_two_way
    column, top = corners[-1][0], tops[last.row]
    for number, (item, arrow) in enumerate(last.comb or [(last, chain.arrow)]):
        middle = top + number * BOX_HEIGHT + 1
        ending = [(column, middle), (column + COMB_INDENT, middle)] if last.comb else [(column, top)]
        _stroke(layout, arrow, [*corners, *ending])
        assert item.box is not None
        layout.boxes[item.box.node.id].ports[ending[-1]] = arrow, not chain.points_up or arrow.is_two_way


def _stroke(layout: Layout, arrow: Arrow, corners: list[tuple[int, int]]) -> None:
    cells = [corners[0]]
    for x, y in corners[1:]:
        while (here := cells[-1]) != (x, y):
            cells.append((here[0] + (x > here[0]) - (x < here[0]), here[1] + (y > here[1])))
    for before, (x, y), after in zip(cells, cells[1:], cells[2:], strict=False):
        directions = sum(UP if b < y else DOWN if b > y else LEFT if a < x else RIGHT for a, b in (before, after))
        layout.rows[y].strokes.setdefault(x, []).append((arrow, directions))
        layout.width = max(layout.width, x + 1)
