"""The shortest way through a graph, from where a run is to a state."""

import heapq
import itertools
import time

from agdbg.model.trail import Trail
from agent_hook.errors import Refused
from agent_hook.protocol.events import Graph
from agent_hook.protocol.paths import suggest
from agent_hook.statechart.chart import Active, Statechart
from agent_hook.statechart.moves import Move, Standing, after, moves

_MOST_SECONDS = 5


def chart_of(trail: Trail) -> Statechart:
    """What is declared, with the ways that code was seen to choose. A `machine=` is taken at its word."""
    chart, known = Statechart(), trail.chart if trail.chart.kind == "machine" else trail
    chart.add(Graph(nodes=list(known.nodes.values()), edges=list(known.edges), kind=trail.chart.kind))
    return chart


def find_state(chart: Statechart, word: str) -> str:
    named = chart.named(word)
    named = named or [node.id for node in chart.nodes.values() if word.lower() in (node.id.lower(), node.name.lower())]
    if len(named) > 1:
        raise Refused(f"{word} could be {' or '.join(named)}")
    if not named:
        raise Refused(f"there is no state {word}{suggest(word, [node.name for node in chart.nodes.values()])}")
    return named[0]


def shortest_way(chart: Statechart, start: Standing, goal: str) -> list[Move] | None:
    """With the fewest events, and of those the fewest guards."""
    regions, order, deadline = _Regions(chart, goal), itertools.count(), time.monotonic() + _MOST_SECONDS
    pending: list[tuple[int, int, int, Standing, list[Move]]] = [(0, 0, next(order), start, [])]
    seen: set[Standing] = set()
    while pending:
        events, guards, _, standing, way = heapq.heappop(pending)
        if goal in chart.around(standing.active) or any(
            edge.target == goal for move in way[-1:] for edge in move.edges
        ):
            return way
        if standing in seen:
            continue
        seen.add(standing)
        if time.monotonic() > deadline:
            raise Refused(f"its parallel states combine in too many ways: no path was found in {_MOST_SECONDS} s")
        for move in _worth_trying(chart, standing.active, regions):
            is_free = bool(chart.kind) and move.is_automatic
            cost = events + (not is_free), guards + len(move.conditions)
            heapq.heappush(pending, (*cost, next(order), after(chart, standing, *move.edges), [*way, move]))
    return None


def _worth_trying(chart: Statechart, active: Active, regions: "_Regions") -> list[Move]:
    possible = [move for move in moves(chart, active) if move.edges[0].target in chart.nodes]
    possible = [move for move in possible if not all(edge.is_internal for edge in move.edges)]
    if chart.kind and any(move.is_automatic and not move.conditions for move in possible):
        return [move for move in possible if move.is_automatic]  # The machine does not wait for an event here.
    resting = regions.resting(active)
    return [move for move in possible if any(edge.source not in resting for edge in move.edges)]


class _Regions:
    """Keeps the search from trying every order of what happens in regions that cannot affect each other."""

    def __init__(self, chart: Statechart, goal: str) -> None:
        self._chart = chart
        self._idle: set[str] = set()
        self._in_turn: list[tuple[str, set[str]]] = []
        for region in chart.nodes.values():
            if not chart.is_parallel(region.parent) or region.history or region.id in chart.lineage(goal):
                continue
            states = {region.id, *(node.id for node in chart.inside(region.id))}
            own = [edge for state in states for edge in chart.leaving(state) if not edge.is_inherited]
            if not all(edge.target in states for edge in own):
                continue  # It holds a way out.
            events = {edge.event for edge in own if not edge.awaits} - {None}
            if not any(edge.awaits == "final" for edge in chart.leaving(region.parent or "")):
                self._idle |= states
            elif not any(edge.event in events and edge.source not in states for edge in chart.edges):
                self._in_turn.append((region.id, states))
        # The machine's own transitions are listed under its regions.
        self._idle -= {edge.source for edge in chart.edges if edge.is_inherited}

    def resting(self, active: Active) -> set[str]:
        """The states whose edges need not be tried now: of the regions that must all finish, one moves at a time."""
        unfinished = [
            states
            for region, states in self._in_turn
            if not states.isdisjoint(active) and not self._chart.is_done(region, active)
        ]
        return self._idle.union(*unfinished[1:])
