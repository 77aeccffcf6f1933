"""A compiled graph as a diagram.

It is read from the builder: `get_graph()` draws a router without declared targets as an edge to the end.
"""

import weakref
from collections.abc import Iterator
from typing import Any

from langgraph.constants import END, START
from langgraph.pregel import Pregel

from agent_hook.adapters.langgraph.jumps import choosing_by_code
from agent_hook.kit import Edge, Graph, Node
from agent_hook.kit.values import safe_text

_diagrams: "weakref.WeakKeyDictionary[Any, dict[str | None, Graph]]" = weakref.WeakKeyDictionary()


def node_id(parent: str | None, name: str) -> str:
    return safe_text(name if parent is None else f"{parent}.{name}")


def diagram_of(graph: Any, parent: str | None) -> Graph:
    """The graph and the subgraphs that can be seen without running it, inside the node `parent`."""
    known = _diagrams.setdefault(graph, {})
    if parent not in known:
        diagram = Graph(nodes=[], edges=[])
        for each, inside in with_subgraphs(graph, parent):
            _draw(each, inside, diagram)
        known[parent] = diagram
    return known[parent]


def with_subgraphs(graph: Any, parent: str | None, around: tuple[Any, ...] = ()) -> Iterator[tuple[Any, str | None]]:
    yield graph, parent
    for name, subgraph in graph.get_subgraphs():
        if isinstance(subgraph, Pregel) and subgraph not in (*around, graph):
            yield from with_subgraphs(subgraph, node_id(parent, name), (*around, graph))


def _draw(graph: Any, parent: str | None, diagram: Graph) -> None:
    labels: dict[tuple[str, str], list[str]] = {}
    for source, target, label in _routes(graph.builder) if hasattr(graph, "builder") else ():
        labels.setdefault((source, target), []).extend([label] if label and label != target else [])
    names = [name for name in graph.nodes if name != START]
    leading = {source for source, _ in labels}
    dynamic = set(choosing_by_code(graph.builder)) if hasattr(graph, "builder") else set(names)
    diagram.nodes += [
        Node(
            id=node_id(parent, name),
            name=safe_text(name.replace("Middleware.", ".")),  # A longer name would not fit its box.
            parent=parent,
            initial=(START, name) in labels or len(names) == 1,
            final=(name, END) in labels or not (name in leading or name in dynamic),
            dynamic=name in dynamic or (START in dynamic and (START, name) in labels),
        )
        for name in names
    ]
    diagram.edges += [
        Edge(source=node_id(parent, source), target=node_id(parent, target), event=safe_text("|".join(words)) or None)
        for (source, target), words in labels.items()
        if source != START and target in graph.nodes
    ]


def _routes(builder: Any) -> Iterator[tuple[str, str, str | None]]:
    for source, target in sorted(builder.edges):
        yield source, target, None
    for sources, target in sorted(builder.waiting_edges):
        yield from ((source, target, None) for source in sources)
    for source, branches in builder.branches.items():
        for branch in branches.values():
            yield from ((source, target, str(answer)) for answer, target in (branch.ends or {}).items())
    for source, spec in builder.nodes.items():
        ends = spec.ends if isinstance(spec.ends, dict) else dict.fromkeys(spec.ends or ())
        yield from ((source, target, label) for target, label in ends.items())
        if spec.error_handler_node:
            yield source, spec.error_handler_node, "error"
