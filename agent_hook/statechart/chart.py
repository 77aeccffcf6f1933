"""What a graph's nodes and edges mean: which states are active together, and where an edge leads."""

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping

from agent_hook.protocol.events import Edge, Graph, Invoked, Node

Active = tuple[str, ...]
"""The innermost states that a machine is in: one, or one for each parallel region."""
Memory = tuple[tuple[str, Active], ...]
"""For each state that has a history state, where it last was."""


def is_built_in(edge: Edge) -> bool:
    return edge.event is None or bool(edge.awaits) or edge.event.startswith("xstate.")


def answers(edge: Edge, event: str | None) -> bool:
    pattern = edge.event
    if pattern is None or event is None:
        return pattern == event
    return pattern in (event, "*") or (pattern.endswith(".*") and f"{event}.".startswith(pattern[:-1]))


def lineage_among(nodes: Mapping[str, Node], state: str | None) -> list[str]:
    """The state and those around it, innermost first."""
    found: list[str] = []
    while state is not None and state not in found:
        found.append(state)
        state = nodes[state].parent if state in nodes else None
    return found


class Statechart:
    def __init__(self) -> None:
        self.kind = ""
        self.events: list[str] | None = None
        self.invokes: tuple[Invoked, ...] = ()
        self.nodes: dict[str, Node] = {}
        self.edges: dict[Edge, None] = {}
        self._children: dict[str | None, list[str]] = {}
        self._leaving: dict[str, list[Edge]] = {}
        self._by_last_name: dict[str, list[str]] = {}
        self._with_history: list[str] = []

    def add(self, graph: Graph) -> None:
        self.kind = graph.kind or self.kind
        self.invokes = graph.invokes or self.invokes
        self.events = self.events if graph.events is None else [*(self.events or ()), *graph.events]
        for node in graph.nodes:
            if node.id not in self.nodes and node.kind in ("state", "undefined"):
                self._children.setdefault(node.parent, []).append(node.id)
                self._by_last_name.setdefault(node.id.rpartition(".")[2], []).append(node.id)
                self._with_history += [node.parent] if node.history and node.parent else []
            self.nodes[node.id] = node
        for edge in graph.edges:
            if edge not in self.edges:
                self.edges[edge] = None
                self._leaving.setdefault(edge.source, []).append(edge)

    def children(self, state: str | None) -> list[Node]:
        return [self.nodes[child] for child in self._children.get(state, ())]

    def leaving(self, state: str) -> list[Edge]:
        return self._leaving.get(state, [])

    def lineage(self, state: str | None) -> list[str]:
        return lineage_among(self.nodes, state)

    def around(self, active: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(outer for state in active for outer in self.lineage(state)))

    def inside(self, state: str | None) -> Iterator[Node]:
        pending = self.children(state)
        for node in pending:
            yield node
            pending += self.children(node.id) if len(pending) <= len(self.nodes) else []

    def is_parallel(self, state: str | None) -> bool:
        """None is the machine itself."""
        if state is not None:
            return state in self.nodes and self.nodes[state].parallel
        return bool(self.kind) and sum(node.initial for node in self.children(None)) > 1

    def named(self, name: str) -> list[str]:
        """The states with this id, or else with an id that ends so."""
        if name in self.nodes:
            return [name]
        return [state for state in self._by_last_name.get(name.rpartition(".")[2], ()) if state.endswith(f".{name}")]

    def remember(self, active: Active, memory: Memory) -> Memory:
        """Notes where each state that has a history is now."""
        latest = {outer: tuple(s for s in active if outer in self.lineage(s)) for outer in self._with_history}
        return tuple(sorted((dict(memory) | {outer: states for outer, states in latest.items() if states}).items()))

    def entered(self, state: str | None, memory: Memory = ()) -> Active:
        """Where entering the state, or starting the machine, ends up."""
        leaves, pending = [], [state]
        for each in pending:
            if each in self.nodes and self.nodes[each].history:
                first = self._resumed(self.nodes[each], memory)
            else:
                is_parallel = self.is_parallel(each)
                first = [n.id for n in self.children(each) if (not n.history if is_parallel else n.initial)]
            pending += [child for child in first if child not in pending]
            leaves += [] if first or each is None else [each]
        return tuple(leaves)

    def _resumed(self, history: Node, memory: Memory) -> list[str]:
        siblings = [node for node in self.children(history.parent) if not node.history]
        if states := dict(memory).get(history.parent or ""):
            return list(states) if history.deep else [node.id for node in siblings if node.id in self.around(states)]
        is_parallel = self.is_parallel(history.parent)
        default = [edge.target for edge in self.leaving(history.id)]
        return default or [node.id for node in siblings if node.initial or is_parallel]

    def move(self, active: Active, target: str, source: str | None = None, memory: Memory = ()) -> Active:
        """Goes to the target. The parallel regions beside it stay as they are, or start if they were not active."""
        moved, path = list(self.entered(target, memory)), self.lineage(target)
        path = path[1:] if target in self.nodes and self.nodes[target].history and path[1:] else path
        restarts = source in path[1:]
        for region, outer in zip(path, [*path[1:], None], strict=True):
            for beside in self.children(outer) if self.is_parallel(outer) else ():
                if beside.id != region and not beside.history:
                    kept = [state for state in active if beside.id in self.lineage(state) and not restarts]
                    moved += kept or self.entered(beside.id)
            restarts = restarts and outer != source
        return tuple(sorted(set(moved)))

    def is_done(self, state: str | None, active: Active) -> bool:
        children = [node for node in self.children(state) if not node.history]
        if self.is_parallel(state):
            return all(node.final or self.is_done(node.id, active) for node in children)
        return any(node.final and node.id in active for node in children)

    def opens(self, target: str) -> set[str]:
        """Every state that taking an edge to the target can make active."""
        found = set(self.around(self.move((), target)))
        if target in self.nodes and self.nodes[target].history:
            found |= {node.id for node in self.inside(self.nodes[target].parent)}
        return found

    def way(self, active: Collection[str], target: str, event: str | None) -> list[Edge] | None:
        """The edges by which a library's machine must have come to the target, given that it did."""
        first = [edge for state in self.around(active) for edge in self.leaving(state)]
        fitting = [edge for edge in first if event is not None and answers(edge, event)]
        # A delay or a child's outcome goes by many names, but by none that the machine has a use for.
        is_other = event is None or not any(answers(edge, event) for edge in self.edges)
        fitting += [edge for edge in first if None in (event, edge.event) or (is_other and is_built_in(edge))]
        pending, seen = collections.deque([edge] for edge in fitting), set(fitting)
        while pending:
            path = pending.popleft()
            opened = self.opens(path[-1].target)
            if target in opened and not self._only_beside(path[-1], target):
                return path
            for edge in (edge for state in sorted(opened) for edge in self.leaving(state)):
                if edge not in seen and self._follows_at_once(edge, opened):
                    seen.add(edge)
                    pending.append([*path, edge])
        return None

    def _only_beside(self, edge: Edge, state: str) -> bool:
        """An edge within one parallel region does not start the others again."""
        path, others = self.lineage(edge.target), self.lineage(state)
        shared = next((outer for outer in path if outer in others), None)
        is_beside = self.is_parallel(shared) and shared not in (edge.target, state)
        return is_beside and edge.source != shared and (shared is None or shared in self.lineage(edge.source))

    def _follows_at_once(self, edge: Edge, opened: set[str]) -> bool:
        finishes = any(node.final and node.id in opened for node in self.inside(edge.source))
        return edge.event is None or (edge.awaits == "final" and finishes)
