"""The shortest way through a graph, from where a run is to a state."""

import heapq
import itertools
from collections.abc import Iterator

from agdbg.model.trail import Trail
from agent_hook.errors import Refused
from agent_hook.protocol.events import Edge, Graph
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.statechart import Active, Statechart

_MOST_COMBINATIONS = 20_000

Move = tuple[Edge, ...]
"""The edges that one event takes: one, or one in each parallel region that answers it."""


def chart_of(trail: Trail) -> Statechart:
    """What is declared, with the ways that code was seen to choose. A `machine=` is taken at its word."""
    if trail.chart.kind == "machine":
        return trail.chart
    chart = Statechart()
    chart.add(Graph(nodes=list(trail.nodes.values()), edges=list(trail.edges), kind=trail.chart.kind))
    return chart


def find_state(chart: Statechart, word: str) -> str:
    named = [word] if word in chart.nodes else [node for node in chart.nodes if f".{node}".endswith(f".{word}")]
    named = named or [node.id for node in chart.nodes.values() if word.lower() in (node.id.lower(), node.name.lower())]
    if len(named) > 1:
        raise Refused(f"{word} could be {' or '.join(named)}")
    if not named:
        raise Refused(f"there is no state {word}{suggest(word, [node.name for node in chart.nodes.values()])}")
    return named[0]


def shortest_way(chart: Statechart, start: Active, goal: str) -> list[Move] | None:
    """With the fewest events, and of those the fewest guards. Any guard is taken to be satisfiable."""
    idle_regions = _regions_that_cannot_matter(chart, goal)
    order = itertools.count()
    pending: list[tuple[int, int, int, Active, list[Move]]] = [(0, 0, next(order), start, [])]
    seen: set[Active] = set()
    while pending:
        events, guards, _, active, way = heapq.heappop(pending)
        if goal in chart.around(active):
            return way
        if active in seen:
            continue
        seen.add(active)
        if len(seen) > _MOST_COMBINATIONS:
            raise Refused(f"no way was found among the nearest {_MOST_COMBINATIONS:,} combinations of parallel states")
        for move in _moves(chart, active, idle_regions):
            after = active
            for edge in move:
                after = chart.move(after, edge.target, edge.source)
            is_free = bool(chart.kind) and move[0].event is None
            cost = events + (not is_free), guards + sum(edge.guard is not None for edge in move)
            heapq.heappush(pending, (*cost, next(order), after, [*way, move]))
    return None


def _moves(chart: Statechart, active: Active, idle_regions: set[str]) -> Iterator[Move]:
    offers = {state: _offered(chart, state, active) for state in active}
    at_once = [edge for edges in offers.values() for edge in edges if edge.event is None and edge.guard is None]
    for state, edges in offers.items():
        for edge in edges:
            if chart.kind and at_once:  # The machine does not wait for an event here.
                yield from [(edge,)] if edge.event is None else []
            elif idle_regions.isdisjoint(chart.lineage(state)) or edge.source not in idle_regions:
                yield (edge, *_beside(chart, edge, [others for other, others in offers.items() if other != state]))


def _beside(chart: Statechart, edge: Edge, offers: list[list[Edge]]) -> Iterator[Edge]:
    """What the same event does in the other regions, of those that the edge does not leave."""
    if not chart.kind or edge.event in (None, "done", "error"):
        return
    for others in offers:
        other = next((each for each in others if each.event == edge.event and each.guard is None), None)
        if other is not None and other.source in chart.around(chart.move((other.source,), edge.target, edge.source)):
            yield from [other] if other.source not in chart.lineage(edge.source) else []


def _offered(chart: Statechart, state: str, active: Active) -> list[Edge]:
    """A state's own edges and those around it. An inner edge without a guard hides outer ones for its event."""
    found: list[Edge] = []
    hidden: set[str | None] = set()
    for outer in chart.lineage(state):
        is_finished = outer == state or chart.is_done(outer, active)
        edges = [edge for edge in chart.leaving(outer) if edge.event not in hidden and edge.target in chart.nodes]
        if chart.kind:
            has_child = outer in chart.nodes and bool(chart.nodes[outer].invokes)
            edges = [edge for edge in edges if edge.event != "done" or is_finished or has_child]
            hidden |= {edge.event for edge in edges if edge.guard is None and edge.event not in ("done", "error")}
        elif not is_finished and any(node.final for node in chart.children(outer)):
            break  # A flow's subgraph runs to its end first.
        found += [edge for edge in edges if edge.target != edge.source or chart.children(outer)]
        active = (*active, outer)
    return found


def _regions_that_cannot_matter(chart: Statechart, goal: str) -> set[str]:
    """The states of regions that hold neither the goal nor a way out. Leaving them be keeps the search small."""
    found: set[str] = set()
    for region in chart.nodes.values():
        if not chart.is_parallel(region.parent) or region.id in chart.lineage(goal):
            continue
        states = {region.id, *(node.id for node in chart.inside(region.id))}
        is_awaited = any(edge.event == "done" for edge in chart.leaving(region.parent or ""))
        if not is_awaited and all(edge.target in states for state in states for edge in chart.leaving(state)):
            found |= states
    return found
