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


def _cut(text: str, width: int) -> str:
    text = printable(text[: 4 * width])
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def picture_of(trail: Trail, level: str | None) -> Picture:
    """The nodes directly inside `level`. An edge to or from a deeper node is drawn at the box around it."""
    parents = {node.parent for node in trail.nodes.values()}

    def is_declared(part: Node | Edge) -> bool:
        return not trail.declared or part in trail.declared

    boxes = [
        Box(node, _cut(node.name, _WIDEST_NAME), node.id in parents, is_declared(node))
        for node in trail.nodes.values()
        if node.parent == level
    ]
    shown = {box.node.id for box in boxes}
    bundles: dict[tuple[str, str, str, bool], list[Edge]] = {}
    for edge in trail.edges:
        source, target = (
            next((n for n in trail.lineage(end) if n in shown), None) for end in (edge.source, edge.target)
        )
        if source is None or target is None or (source == target and (edge.source, edge.target) != (source, target)):
            continue
        label = " ".join(filter(None, [edge.event, edge.guard and f"[{edge.guard}]"]))
        bundles.setdefault((source, target, _cut(label, _WIDEST_LABEL), is_declared(edge)), []).append(edge)
    arrows: dict[tuple[str, str, str, bool], Arrow] = {}
    for (source, target, label, known), edges in bundles.items():
        # There and back without labels, as between a model and a tool, is one line with two heads.
        if not label and (there := arrows.get((target, source, label, known))):
            arrows[target, source, label, known] = replace(there, edges=(*there.edges, *edges), is_two_way=True)
        else:
            arrows[source, target, label, known] = Arrow(source, target, label, tuple(edges), known)
    return Picture(tuple(boxes), tuple(arrows.values()))
