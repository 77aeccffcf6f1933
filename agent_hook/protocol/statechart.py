"""What a graph's nodes and edges mean: which states are active together, and where an edge leads."""

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping

from agent_hook.protocol.events import Edge, Graph, Invoked, Node

Active = tuple[str, ...]
"""The innermost states that a machine is in: one, or one for each parallel region."""


def is_built_in(event: str | None) -> bool:
    """Whether the machine raises it by itself: no event, a child's outcome, or a delay."""
    return event in (None, "done", "error", "snapshot") or str(event).startswith(("after ", "xstate."))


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

    def add(self, graph: Graph) -> None:
        self.kind = graph.kind or self.kind
        self.invokes = graph.invokes or self.invokes
        self.events = self.events if graph.events is None else [*(self.events or ()), *graph.events]
        for node in graph.nodes:
            if node.id not in self.nodes and node.kind in ("state", "undefined"):
                self._children.setdefault(node.parent, []).append(node.id)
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

    def entered(self, state: str | None) -> Active:
        """Where entering the state, or starting the machine, ends up. A history state counts as never visited."""
        if state in self.nodes and self.nodes[state].history:
            state = self.nodes[state].parent
        leaves, pending = [], [state]
        for each in pending:
            first = [node.id for node in self.children(each) if node.initial or self.is_parallel(each)]
            first = [child for child in first if not self.nodes[child].history and child not in pending]
            pending += first
            leaves += [] if first or each is None else [each]
        return tuple(leaves)

    def move(self, active: Active, target: str, source: str | None = None) -> Active:
        """Goes to the target. The parallel regions beside it stay as they are, or start if they were not active."""
        moved, path = list(self.entered(target)), self.lineage(target)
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
        """The edges by which one event leads to the target: its own, then those that the machine takes by itself.

        Without an event, any edge may be the first.
        """
        first = [edge for state in self.around(active) for edge in self.leaving(state)]
        fitting = [edge for edge in first if event is not None and answers(edge, event)]
        # A delay or a child's outcome goes by many names, but by none that the machine has a use for.
        is_other = event is None or not any(answers(edge, event) for edge in self.edges)
        fitting += [edge for edge in first if None in (event, edge.event) or (is_other and is_built_in(edge.event))]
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
        return edge.event is None or (edge.event == "done" and finishes)
