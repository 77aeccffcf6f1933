"""A run's graph: what it declared, and what was learned from its moves."""

from agent_hook.protocol.events import Edge, Graph, Node
from agent_hook.statechart.chart import Statechart, lineage_among


class RunGraph:
    __slots__ = ("_between", "_by_name", "chart", "declared", "edges", "nodes", "version")

    def __init__(self) -> None:
        self.chart = Statechart()
        """The declared part alone."""
        self.nodes: dict[str, Node] = {}
        self.edges: dict[Edge, None] = {}
        self.declared: set[Node | Edge] = set()
        self.version = 0
        """Changes only when the graph does."""
        self._by_name: dict[tuple[str, str], list[str]] = {}
        self._between: dict[tuple[str, str], list[Edge]] = {}

    def declare(self, graph: Graph) -> None:
        self.chart.add(graph)
        self.declared |= {*graph.edges, *(node for node in graph.nodes if node.kind != "undefined")}
        for node in graph.nodes:
            self._add_node(node)
        for edge in graph.edges:
            for end in (edge.source, edge.target):
                if end not in self.nodes:
                    self._add_node(Node(id=end, name=end))
            self._add_edge(edge)

    def lineage(self, node: str | None) -> list[str]:
        """Unlike the chart's, it has learned nodes too, and none that is only named."""
        found = lineage_among(self.nodes, node)
        return found[:-1] if found and found[-1] not in self.nodes else found

    def _add_node(self, node: Node) -> None:
        if node.id not in self.nodes:
            self._by_name.setdefault((node.kind, node.name), []).append(node.id)
        if self.nodes.get(node.id) != node:
            self.nodes[node.id] = node
            self.version += 1

    def _add_edge(self, edge: Edge) -> Edge:
        if edge not in self.edges:
            self.edges[edge] = None
            self._between.setdefault((edge.source, edge.target), []).append(edge)
            self.version += 1
        return edge
