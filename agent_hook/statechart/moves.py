"""What a machine can do next, as a statechart interpreter would have it. Any guard is taken to be satisfiable."""

from collections.abc import Iterator
from typing import NamedTuple

from agent_hook.protocol.events import Edge
from agent_hook.statechart.chart import Active, Memory, Statechart


class Standing(NamedTuple):
    active: Active
    memory: Memory = ()


class Move(NamedTuple):
    """What one event does."""

    edges: tuple[Edge, ...]
    """One, or one in each parallel region that answers it."""
    conditions: tuple[str, ...] = ()
    """Their guards, and `not` those of the options that would be tried first."""

    @property
    def event(self) -> str | None:
        return self.edges[0].event

    @property
    def is_automatic(self) -> bool:
        return self.event is None or self.edges[0].awaits == "final"


def after(chart: Statechart, standing: Standing, *edges: Edge) -> Standing:
    for edge in (each for each in edges if not each.is_internal):
        for number, target in enumerate((edge.target, *edge.also)):
            standing = moved_to(chart, standing, target, None if number else edge.source)
    return standing


def moved_to(chart: Statechart, standing: Standing, target: str, source: str | None = None) -> Standing:
    memory = chart.remember(standing.active, standing.memory)
    active = chart.move(standing.active, target, source, memory)
    # Only what was left is worth remembering, which keeps equal standings equal.
    return Standing(active, tuple(each for each in memory if each[0] not in chart.around(active)) if memory else ())


def moves(chart: Statechart, active: Active) -> Iterator[Move]:
    if chart.kind == "machine" and not chart.is_parallel(None) and chart.is_done(None, active):
        return
    offers = {state: _offered(chart, state, active) for state in active}
    seen: set[frozenset[Edge]] = set()
    for state, offered in offers.items():
        for move in offered:
            others = (options for other, options in offers.items() if other != state)
            edges = (*move.edges, *_beside(chart, move.edges[0], others))
            if frozenset(edges) not in seen:
                seen.add(frozenset(edges))
                yield Move(edges, move.conditions)


def _beside(chart: Statechart, edge: Edge, offers: Iterator[list[Move]]) -> Iterator[Edge]:
    """What the same event is sure to do in the other regions, of those that the edge does not leave."""
    if not chart.kind or edge.event is None or edge.awaits or edge.is_inherited:
        return
    for options in offers:
        other = next((each.edges[0] for each in options if each.event == edge.event and not each.conditions), None)
        if other is None or other.awaits or other.is_inherited or other.source in chart.lineage(edge.source):
            continue
        if other.source in chart.around(chart.move((other.source,), edge.target, edge.source)):
            yield other


def _offered(chart: Statechart, state: str, active: Active) -> list[Move]:
    """A state's own edges and those around it, in the order in which they are tried."""
    found: list[Move] = []
    tried: dict[tuple[str | None, str], list[str | None]] = {}
    for outer in chart.lineage(state):
        is_finished = outer == state or chart.is_done(outer, active)
        if not chart.kind:  # A flow's subgraph runs to its end first, and all its edges may be taken.
            if not is_finished and any(node.final for node in chart.children(outer)):
                break
            found += [Move((edge,), (edge.guard,) if edge.guard else ()) for edge in chart.leaving(outer)]
            active = (*active, outer)
            continue
        for edge in chart.leaving(outer):
            if edge.awaits == "final" and not chart.is_done(outer, active):
                continue
            # Each child has its own outcome, and code that picks a way has no order to go by.
            is_apart = (edge.awaits and not edge.guard and None in tried.get((edge.event, outer), ())) or (
                outer in chart.nodes and chart.nodes[outer].dynamic
            )
            earlier = [] if is_apart else tried.setdefault((edge.event, outer if edge.awaits else ""), [])
            if None not in earlier:
                conditions = (*(f"not {guard}" for guard in earlier), *([edge.guard] if edge.guard else []))
                found.append(Move((edge,), conditions))
                earlier.append(edge.guard)
    return found
