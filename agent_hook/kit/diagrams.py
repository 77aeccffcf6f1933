"""The diagram of an agent whose loop is fixed: its tools hang from one step, and other agents from their tools."""

from collections.abc import Iterable

from agent_hook.kit.handles import RunHandle
from agent_hook.protocol.events import Edge, Graph, Node


class LoopDiagram:
    def __init__(self, loop: Graph, calls_tools: str) -> None:
        """`calls_tools` is the node that the tools hang from."""
        self._undrawn = loop
        self._calls_tools = calls_tools
        self._tools_drawn: set[str] = set()

    def draw_tools(self, run: RunHandle, names: Iterable[str]) -> None:
        """The first time with the loop, in one piece: a replay compares that graph before anything runs."""
        new = [name for name in names if name not in self._tools_drawn]
        self._tools_drawn.update(new)
        base, self._undrawn = self._undrawn, Graph()
        nodes = [Node(id=f"tool:{name}", name=name, kind="tool") for name in new]
        edges = [Edge(source=self._calls_tools, target=node.id) for node in nodes]
        if base.nodes or nodes:
            run.declare(Graph(nodes=base.nodes + nodes, edges=base.edges + edges))


def delegation(tool: str, agent: str) -> Graph:
    return Graph(
        nodes=[Node(id=f"run:{agent}", name=agent, kind="run")],
        edges=[Edge(source=f"tool:{tool}", target=f"run:{agent}")],
    )
