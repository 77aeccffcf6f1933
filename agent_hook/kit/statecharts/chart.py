"""A machine's states and transitions as plain data, which does not keep the machine alive."""

from collections.abc import Hashable, Iterable, Iterator, Set
from typing import Any

from agent_hook.protocol.events import Edge, Graph, Node
from agent_hook.statechart.chart import Active, Statechart


class Chart(Statechart):
    def __init__(self) -> None:
        super().__init__()
        self.spellings: dict[str, str] = {}
        """What the library calls a nested state, by id."""
        self.shortcuts: list[str] = []
        """Events that the library adds to reach each state from any. They are not drawn."""
        self._ids: dict[Hashable, str] = {}
        self._guards: dict[str, dict[str, list[str]]] = {}

    def add_state(self, node: Node, *values: Hashable) -> None:
        """`values` are what a model holds while it is in the state."""
        self.add(Graph(kind="statechart", nodes=[node]))
        self._ids |= {(type(value), value): node.id for value in values}

    def add_transition(self, edge: Edge, event: str | None) -> None:
        """`event` is what takes it from outside the machine, if anything can."""
        self.add(Graph(edges=[edge]))
        if event is not None:
            self._guards.setdefault(edge.source, {}).setdefault(event, []).extend(filter(None, [edge.guard]))

    @property
    def graph(self) -> Graph:
        return Graph(kind="statechart", nodes=list(self.nodes.values()), edges=list(self.edges))

    def id_of(self, value: Any) -> str | None:
        return self._ids.get((type(value), value)) if isinstance(value, Hashable) else None

    def innermost(self, value: Any) -> Active:
        """Reads a model's state attribute."""
        if state := self.id_of(value):
            return (state,)
        states = list(filter(None, map(self.id_of, flatten(value))))
        outer = {each for state in states for each in self.lineage(state)[1:]}
        return tuple(sorted({state for state in states if state not in outer}))

    def accepted(self, active: Active) -> list[str]:
        """Without asking the guards."""
        declared = dict.fromkeys(event for state in self.around(active) for event in self._guards.get(state, ()))
        return list(declared) if self._guards else self.shortcuts

    def has_event(self, name: str) -> bool:
        """In any state, and in any letter case."""
        return any(name.lower() == event.lower() for events in self._guards.values() for event in events)

    def guards(self, active: Active, event: str) -> list[str]:
        found = (guard for state in self.around(active) for guard in self._guards.get(state, {}).get(event, ()))
        return list(dict.fromkeys(found))

    def is_finished(self, active: Active) -> bool:
        return bool(active) and self.is_done(None, active) and not self.accepted(active)

    def crossed(self, active: Active, targets: Iterable[str]) -> tuple[list[str], list[str]]:
        """The states that a transition leaves, and those that it enters."""
        before = self.around(active)
        left: list[str] = []
        entered: list[str] = []
        for target in targets:
            outermost = next((each for each in reversed(self.lineage(target)) if each not in before), target)
            outer = self.nodes[outermost].parent if outermost in self.nodes else None
            replaced = {outermost} if self.is_parallel(outer) else {node.id for node in self.children(outer)}
            left += [each for each in before if replaced.intersection(self.lineage(each))]
            entered += [each for each in self.around(self.move((), target)) if outermost in self.lineage(each)]
        return left, entered


def flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, list | Set):
        for member in list(value):
            yield from flatten(member)
    else:
        yield value
