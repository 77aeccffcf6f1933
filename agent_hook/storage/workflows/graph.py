"""A workflow's actions, and what each one reads."""

from dataclasses import dataclass, field

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Edge, Graph, Node

STAGED = "source"
"""What agent-actions calls the staged input. No action may have this name."""


@dataclass
class Actions:
    needs: dict[str, list[str]]
    """The direct dependencies of each, in the order of execution."""
    guards: dict[str, str] = field(default_factory=dict)

    def sources(self, action: str) -> list[str]:
        return [safe_text(each) for each in self.needs.get(action) or [STAGED]]

    def ancestors(self, action: str) -> set[str]:
        found: set[str] = set()
        pending = list(self.needs.get(action, ()))
        while pending:
            if (each := pending.pop()) not in found:
                found.add(each)
                pending += self.needs.get(each, ())
        return found

    def graph(self) -> Graph:
        needed = {each for needs in self.needs.values() for each in needs}
        nodes, edges = [Node(id=STAGED, name=STAGED, initial=True)], []
        for action in self.needs:
            name, guard = safe_text(action), safe_text(self.guards.get(action, "")) or None
            nodes.append(Node(id=name, name=name, final=action not in needed))
            edges += [Edge(source=source, target=name, guard=guard) for source in self.sources(action)]
        return Graph(nodes=nodes, edges=edges)
