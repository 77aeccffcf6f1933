"""Follows a program through the `machine=` that it declared, and says whether each of its moves is allowed."""

import collections
from typing import NamedTuple

from agent_hook.protocol.events import Edge
from agent_hook.statechart.chart import Active, Statechart, answers
from agent_hook.statechart.moves import Move, Standing, after, moved_to, moves

_LONGEST_CHAIN = 200


class Followed(NamedTuple):
    before: Active
    target: str
    edges: tuple[Edge, ...] = ()
    """Empty where it stayed, resumed, or went where code chose."""
    is_allowed: bool = True


class Follower:
    def __init__(self, chart: Statechart) -> None:
        self._chart = chart
        self.standing = Standing(chart.entered(None))
        self._has_moved = False
        self._guessed: set[str] = set(self.standing.active)
        """A run may resume saved work anywhere, so these states are only assumed until it says where it is."""
        self._last_event: str | None = None
        self._answer: str | None = None

    def answered(self, event: str) -> None:
        """An idle wait ended in this event. If the machine is sure to leave on it, the next move must be by it."""
        edges = [edge for state in self._chart.around(self.standing.active) for edge in self._chart.leaving(state)]
        fitting = [edge for edge in edges if edge.event == event]
        self._answer = event if fitting and all(not e.guard and e.target != e.source for e in fitting) else None

    def follow(self, name: str, event: str | None) -> Followed:
        chart, before = self._chart, self.standing
        candidates = chart.named(name)
        around = chart.around(before.active)
        if event is None and (here := next((each for each in candidates if each in around), None)):
            self._guessed -= {here}
            self._has_moved |= here in before.active
            return Followed(before.active, here)
        cause, self._answer = event or self._answer, None
        for target in candidates:
            if way := self._way(target, cause):
                self.standing, self._guessed = way[1], set() if not self._has_moved else self._guessed
                return self._note(Followed(before.active, target, way[0]), event)
        allowed = next((target for target in candidates if self._needs_no_edge(target, event)), None)
        target = allowed or next(iter(candidates), name)
        if target not in around:
            self.standing = moved_to(chart, before, target)
            assumed = set(self.standing.active) if not self._has_moved and allowed else self._guessed
            self._guessed = assumed - ({target} if not chart.children(target) else set())
        return self._note(Followed(before.active, target, is_allowed=allowed is not None), event)

    def _note(self, followed: Followed, event: str | None) -> Followed:
        self._has_moved, self._last_event = True, event
        self._guessed &= set(self.standing.active)
        return followed

    def _needs_no_edge(self, target: str, event: str | None) -> bool:
        chart, active = self._chart, self.standing.active
        around = chart.around(active)
        if target in around and (event == self._last_event or not self._has_moved):
            return True  # Another region that the same event entered, or the event that started the machine.
        if any(state not in chart.nodes or chart.nodes[state].dynamic for state in around):
            return True  # Either code picks the way, or the step off the map has been reported.
        left = set(active) - set(chart.move(active, target))
        can_arrive = event is None or any(
            answers(edge, event) and target in chart.opens(edge.target) for edge in chart.edges
        )
        return left <= self._guessed and (bool(left) or not self._has_moved) and can_arrive

    def _way(self, target: str, event: str | None) -> tuple[tuple[Edge, ...], Standing] | None:
        """By one event, and then whatever the machine does by itself. Without an event, any one will do."""
        chart, start = self._chart, self.standing
        # A delay or a child's outcome goes by many names, but by none that the machine has another use for.
        is_unknown = event is not None and not any(answers(edge, event) for edge in chart.edges)

        def fits(move: Move) -> bool:
            edge = move.edges[0]
            return event is None or move.is_automatic or answers(edge, event) or (is_unknown and bool(edge.awaits))

        first = sorted(filter(fits, moves(chart, start.active)), key=lambda move: not answers(move.edges[0], event))
        # The program reports each region by itself, so the one edge comes before all that the event takes.
        options = [*((edge,) for move in first for edge in move.edges), *(move.edges for move in first)]
        pending = collections.deque(((), start, edges) for edges in dict.fromkeys(options))
        seen: set[Standing] = set()
        while pending and len(seen) < _LONGEST_CHAIN:
            path, standing, edges = pending.popleft()
            arrived = after(chart, standing, *edges)
            if self._is_entered(target, standing, arrived, edges):
                return (*path, *edges), arrived
            if arrived not in seen:
                seen.add(arrived)
                following = (move.edges for move in moves(chart, arrived.active) if move.is_automatic)
                pending += (((*path, *edges), arrived, each) for each in following)  # type: ignore[misc]
        return None

    def _is_entered(self, state: str, before: Standing, arrived: Standing, edges: tuple[Edge, ...]) -> bool:
        chart = self._chart
        targets = {target for edge in edges for target in (edge.target, *edge.also)}
        is_new = state not in chart.around(before.active) or not targets.isdisjoint(chart.lineage(state))
        return state in targets or (state in chart.around(arrived.active) and is_new)
