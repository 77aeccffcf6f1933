"""For frameworks whose graphs have no final nodes of their own."""

from collections.abc import Iterable

from msgspec.structs import replace

from agent_hook.protocol.events import Edge, Graph, Node


def ending_at_leaves(nodes: Iterable[Node], edges: list[Edge]) -> Graph:
    """A node that leads nowhere is final. One whose ways on all depend on a condition may end the run too."""
    sources = {edge.source for edge in edges}
    certain = {edge.source for edge in edges if edge.event is None and edge.guard is None}
    marked = [
        replace(node, final=node.id not in sources, dynamic=node.dynamic or node.id in sources - certain)
        for node in nodes
    ]
    return Graph(nodes=marked, edges=edges)
