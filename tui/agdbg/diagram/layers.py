"""Sorts a graph into rows: boxes on even rows, with a row between for the arrows' labels."""

import bisect
import collections
import itertools
import random
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rich.cells import cell_len

from agdbg.diagram.picture import Arrow, Box, Picture

VISIT_COUNT_CELLS = 4
COMB_INDENT = 2
_ORDERING_SWEEPS = 8
_MOST_LEAVES_IN_A_ROW = 2
_ITEMS_WORTH_ORDERING = 1500


@dataclass(eq=False)
class Item:
    """A box, or the place where an arrow crosses a row."""

    row: int
    width: int = 1
    box: Box | None = None
    loops: list[Arrow] = field(default_factory=list)
    comb: list[tuple["Item", Arrow]] = field(default_factory=list)
    """Boxes stacked beside one shared line, as an agent's tools are. The item is then that line's top."""
    label: str = ""
    above: list["Item"] = field(default_factory=list)
    below: list["Item"] = field(default_factory=list)
    to_dead_end: bool = False
    order: int = 0
    left: int = 0

    @property
    def anchor(self) -> int:
        """How far from its left the item is met."""
        return 0 if self.comb else self.width // 2

    @property
    def centre(self) -> int:
        return self.left + self.anchor


@dataclass
class Chain:
    """An arrow's items from top to bottom, with a box at each end."""

    arrow: Arrow
    items: list[Item]
    points_up: bool


def loop_text(arrow: Arrow) -> str:
    return f" ↻{arrow.label}"


class _Ranking(NamedTuple):
    boxes: tuple[Box, ...]
    arrows: list[Arrow]
    combs: dict[str, list[Arrow]]
    ends: list[list[str]]
    """The upper and the lower node of each arrow."""
    ranks: dict[str, int]


def _rank(picture: Picture) -> _Ranking:
    arrows = [arrow for arrow in picture.arrows if arrow.source != arrow.target]
    combs = _combs({box.node.id: box for box in picture.boxes}, arrows)
    # The first box of each comb stands for all of it.
    stacked = {arrow for teeth in combs.values() for arrow in teeth}
    folded = {arrow.target for teeth in combs.values() for arrow in teeth[1:]}
    boxes = tuple(box for box in picture.boxes if box.node.id not in folded)
    arrows = [*(arrow for arrow in arrows if arrow not in stacked), *map(_bundle, combs.values())]
    order = _topological_order(boxes, arrows, picture.centre)
    position = {node: index for index, node in enumerate(order)}
    # An arrow against that order closes a cycle, and is laid out as if it ran the other way.
    ends = [sorted((arrow.source, arrow.target), key=position.__getitem__) for arrow in arrows]
    return _Ranking(boxes, arrows, combs, ends, _ranks(order, ends))


def arrows_passing(picture: Picture) -> list[int]:
    """For each row of boxes, how many arrows would pass through it. A layout's cost follows their sum."""
    ranking = _rank(picture)
    change = [0] * (max(ranking.ranks.values(), default=0) + 1)
    for top, bottom in ranking.ends:
        change[ranking.ranks[top] + 1] += 1
        change[ranking.ranks[bottom]] -= 1
    return list(itertools.accumulate(change))


def layer(picture: Picture) -> tuple[list[list[Item]], list[Chain]]:
    by_id = {box.node.id: box for box in picture.boxes}
    boxes, arrows, combs, ends, ranks = _rank(picture)
    items = {node: Item(2 * ranks.get(node, 0), box=box) for node, box in by_id.items()}
    for arrow in picture.arrows:
        if arrow.source == arrow.target:
            items[arrow.source].loops.append(arrow)

    for teeth in combs.values():
        comb = Item(items[teeth[0].target].row, comb=[(items[arrow.target], arrow) for arrow in teeth])
        comb.width = COMB_INDENT + max(_box_width(tooth) for tooth, _ in comb.comb)
        items[teeth[0].target] = comb

    chains, tops = [], {top for top, _ in ends}
    for arrow, (top, bottom) in zip(arrows, ends, strict=True):
        between = [Item(row, to_dead_end=bottom not in tops) for row in range(items[top].row + 1, items[bottom].row)]
        labelled = between[0] if top == arrow.source else between[-1]
        labelled.label, labelled.width = arrow.label, max(1, cell_len(arrow.label))
        chains.append(Chain(arrow, [items[top], *between, items[bottom]], top != arrow.source))
        for upper, lower in itertools.pairwise(chains[-1].items):
            upper.below.append(lower)
            lower.above.append(upper)

    rows: list[list[Item]] = [[] for _ in range(2 * max(ranks.values(), default=0) + 1)]
    for item in [*(items[box.node.id] for box in boxes), *(i for chain in chains for i in chain.items[1:-1])]:
        rows[item.row].append(item)
        if item.box is not None:
            item.width = _box_width(item)
    _reduce_crossings(rows)
    return rows, chains


def _box_width(item: Item) -> int:
    assert item.box is not None
    text = cell_len(item.box.title) + 2 * item.box.opens + sum(cell_len(loop_text(each)) for each in item.loops)
    ports = max(2 * len(item.above), sum(2 + lower.to_dead_end for lower in item.below))
    return max(text + VISIT_COUNT_CELLS + 3, ports + 3) | 1


def _combs(boxes: dict[str, Box], arrows: list[Arrow]) -> dict[str, list[Arrow]]:
    """For each node with several tools that nothing else leads to, the arrows to them."""
    degrees = collections.Counter(end for arrow in arrows for end in (arrow.source, arrow.target))
    combs: dict[str, list[Arrow]] = {}
    for arrow in arrows:
        node = boxes[arrow.target].node
        if degrees[arrow.target] == 1 and node.kind != "state" and not node.initial and not arrow.label:
            combs.setdefault(arrow.source, []).append(arrow)
    return {hub: teeth for hub, teeth in combs.items() if len(teeth) > 1}


def _bundle(teeth: list[Arrow]) -> Arrow:
    edges = tuple(edge for arrow in teeth for edge in arrow.edges)
    is_two_way, is_declared = (any(getattr(arrow, name) for arrow in teeth) for name in ("is_two_way", "is_declared"))
    return replace(teeth[0], edges=edges, is_two_way=is_two_way, is_declared=is_declared)


def _topological_order(boxes: tuple[Box, ...], arrows: list[Arrow], centre: str | None) -> list[str]:
    """Reverse post-order from the centre or the initial states, without recursion."""
    successors: dict[str, list[str]] = {box.node.id: [] for box in boxes}
    for arrow in arrows:
        successors[arrow.source].append(arrow.target)
        successors[arrow.target] += [arrow.source] if arrow.is_two_way else []
    finished: list[str] = []
    seen: set[str] = set()
    for box in sorted(boxes, key=lambda box: (box.node.id != centre, not box.node.initial)):
        stack = [] if box.node.id in seen else [(box.node.id, iter(successors[box.node.id]))]
        seen.add(box.node.id)
        while stack:
            following = next((node for node in stack[-1][1] if node not in seen), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, iter(successors[following])))
    return finished[::-1]


def _ranks(order: list[str], ends: list[list[str]]) -> dict[str, int]:
    below: dict[str, list[str]] = {node: [] for node in order}
    for top, bottom in ends:
        below[top].append(bottom)
    ranks = dict.fromkeys(order, 0)
    for node in order:
        for lower in below[node]:
            ranks[lower] = max(ranks[lower], ranks[node] + 1)
    for node in reversed(order):  # A node that nothing leads to sits just above what it leads to.
        if ranks[node] == 0 and below[node]:
            ranks[node] = min(ranks[lower] for lower in below[node]) - 1
    # Many dead ends side by side, such as an agent's tools, would make a row far wider than a terminal.
    for successors in below.values():
        crowd = [node for node in dict.fromkeys(successors) if not below[node]]
        for index, node in enumerate(crowd if len(crowd) > _MOST_LEAVES_IN_A_ROW else ()):
            ranks[node] += index
    return ranks


def _number(row: list[Item]) -> None:
    for order, item in enumerate(row):
        item.order = order


def _crossings(rows: list[list[Item]]) -> int:
    total = 0
    for row in rows:
        seen: list[int] = []
        for item in row:
            targets = [lower.order for lower in item.below]
            total += sum(len(seen) - bisect.bisect_right(seen, target) for target in targets)
            for target in targets:
                bisect.insort(seen, target)
    return total


def _reduce_crossings(rows: list[list[Item]]) -> None:
    """Barycentre sweeps from the declared order, and for a small graph from some shuffled ones too."""
    for row in rows:
        _number(row)
    best, fewest = [row[:] for row in rows], _crossings(rows)
    shuffler = random.Random(0)
    starts = min(16, 1 + _ITEMS_WORTH_ORDERING // sum(map(len, rows)))
    for sweep in range(starts * _ORDERING_SWEEPS):
        if fewest == 0:
            break
        for row in rows if sweep and sweep % _ORDERING_SWEEPS == 0 else ():
            shuffler.shuffle(row)
            _number(row)
        downward = sweep % 2 == 0
        for row in rows if downward else reversed(rows):
            row.sort(key=lambda item: _barycentre(item, item.above if downward else item.below))
            _number(row)
        if (crossings := _crossings(rows)) < fewest:
            best, fewest = [row[:] for row in rows], crossings
    rows[:] = best
    for row in rows:
        _number(row)


def _barycentre(item: Item, near: list[Item]) -> float:
    return sum(each.order for each in near) / len(near) if near else item.order
