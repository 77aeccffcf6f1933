"""What is drawn: one level of a run's graph, with its labels cut to size."""

from dataclasses import dataclass, replace

from rich.cells import cell_len, set_cell_size

from agdbg.model.trail import Trail
from agent_hook.protocol.events import Edge, Node
from agent_hook.protocol.printable import printable

_WIDEST_NAME = 28
_WIDEST_LABEL = 20


@dataclass(frozen=True)
class Box:
    node: Node
    title: str
    opens: bool = False
    is_declared: bool = True
    is_outside: bool = False
    """A state of another level that an arrow leaves for."""


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    label: str = ""
    edges: tuple[Edge, ...] = ()
    """The edges of the graph that it stands for."""
    is_declared: bool = True
    is_two_way: bool = False


@dataclass(frozen=True)
class Picture:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    regions: tuple[tuple[Box, "Picture"], ...] = ()
    """For a parallel state, in place of boxes and arrows: what goes in each of its frames."""
    room: int = 0
    """How wide a row of frames may be."""
    centre: str | None = None
    """Of a graph that is too tangled to draw whole: the node whose neighbours these are."""
    note: str = ""
    """Says how much of such a graph is shown."""


def _cut(text: str, width: int) -> str:
    text = printable(text[: 4 * width])
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def level_showing(trail: Trail, node: str | None) -> str | None:
    """The level at which to show a node. In a parallel state that is all its regions, and not just one."""
    around = [*trail.lineage(node)[1:], None]
    return next((outer for outer in reversed(around) if trail.chart.is_parallel(outer)), around[0])


def picture_of(trail: Trail, level: str | None, room: int = 56) -> Picture:
    """The nodes directly inside `level`. An edge to or from a deeper node is drawn at the box around it."""
    parents = {node.parent for node in trail.nodes.values()}
    boxes = [_box(trail, node, node.id in parents) for node in trail.nodes.values() if node.parent == level]
    if trail.chart.is_parallel(level):
        inside = (picture_of(trail, box.node.id, room) if box.opens else None for box in boxes)
        return Picture((), (), tuple(
            (box, picture if picture and picture.boxes else Picture((box,), ()))
            for box, picture in zip(boxes, inside, strict=True)
        ), room)  # fmt: skip
    return _connected(trail, level, boxes)


def _is_declared(trail: Trail, part: Node | Edge) -> bool:
    return not trail.declared or part in trail.declared


def _box(trail: Trail, node: Node, opens: bool) -> Box:
    children = _cut(", ".join(invoked.name for invoked in node.invokes), _WIDEST_LABEL)
    marks = " ∥" * node.parallel + " (H)" * node.history + (f" ⇢ {children}" if children else "")
    return Box(node, _cut(node.name, _WIDEST_NAME) + marks, opens, _is_declared(trail, node))


def _connected(trail: Trail, level: str | None, boxes: list[Box]) -> Picture:
    shown = {box.node.id for box in boxes}
    outside: dict[str, Box] = {}
    bundles: dict[tuple[str, str, str, bool], list[Edge]] = {}
    for edge in (each for each in trail.edges if not (each.is_inherited and each.is_internal)):
        source, target = (
            next((n for n in trail.lineage(end) if n in shown), None) for end in (edge.source, edge.target)
        )
        if source is not None and target is None and edge.target not in trail.lineage(level):
            node = trail.nodes[target := edge.target]
            outside[target] = Box(node, f"↗ {_cut(node.id, _WIDEST_NAME)}", False, _is_declared(trail, node), True)
        if source is None or target is None or (source == target and (edge.source, edge.target) != (source, target)):
            continue
        words = [_cut(edge.event or "", _WIDEST_LABEL), edge.guard and f"[{_cut(edge.guard, _WIDEST_LABEL)}]"]
        bundles.setdefault((source, target, " ".join(filter(None, words)), _is_declared(trail, edge)), []).append(edge)
    arrows: dict[tuple[str, str, str, bool], Arrow] = {}
    for (source, target, label, known), edges in bundles.items():
        # There and back without labels, as between a model and a tool, is one line with two heads.
        if not label and (there := arrows.get((target, source, label, known))):
            arrows[target, source, label, known] = replace(there, edges=(*there.edges, *edges), is_two_way=True)
        else:
            arrows[source, target, label, known] = Arrow(source, target, label, tuple(edges), known)
    return Picture((*boxes, *outside.values()), tuple(arrows.values()))
