"""Notes on each recorded call, as a recording is read, what was under way beside it."""

import itertools
import math
from collections.abc import Hashable

from agent_hook.protocol import events
from agent_hook.replay.recorded import Crowd, Recorded

_AT_ONCE_SECONDS = 1.0


class _UnderWay:
    """The open calls of one outermost run."""

    def __init__(self) -> None:
        self.alone: dict[Recorded, None] = {}
        self.crowded: dict[Recorded, None] = {}
        self.steps: dict[Hashable, dict[Recorded, None]] = {}
        """By name and parent."""

    def meet(self, node: Recorded) -> None:
        around = set(node.lineage())
        joining = [each for each in self.alone if each not in around]
        if joining or any(each not in around for each in self.crowded):
            crowd = next((each.crowd for each in self.crowded), None) or Crowd()
            for each in (*joining, node):
                each.crowd = crowd
                crowd.members.append(each)
            for each in joining:
                self.crowded[each] = self.alone.pop(each)

    def add(self, node: Recorded) -> None:
        node.open_until = math.inf
        (self.crowded if node.crowd else self.alone)[node] = None
        if node.kind == "step":
            peers = self.steps.setdefault(node.role, {})
            for peer in itertools.islice(peers, 1):  # Any others are marked.
                peer.has_peers = node.has_peers = True
            peers[node] = None

    def remove(self, node: Recorded, end: events.End) -> None:
        node.open_until = end.seq
        del (self.crowded if node.crowd else self.alone)[node]
        self.steps.get(node.role, {}).pop(node, None)
        if node.crowd and end.status == "cancelled":
            node.crowd.cancelled.append(node)


class Overlaps:
    def __init__(self) -> None:
        self._open: dict[Recorded, _UnderWay] = {}
        """By outermost run."""
        self._open_runs: dict[Recorded, None] = {}
        self._last_run: Recorded | None = None
        self._newly_begun: dict[Recorded, None] = {}
        """The model and tool calls whose start no ended call waits for yet."""
        self._idle_since: dict[tuple[Recorded | None, int | None], float] = {}
        """By parent and branch."""

    def began(self, node: Recorded) -> None:
        parent, outermost = node.parent, node.outermost
        since = self._idle_since.get((parent, node.branch), parent.time if parent else node.time)
        node.lull = node.time - since + (parent.lull if parent and parent.children[0] is node else 0)
        if parent is None and not node.is_by_hand:
            self._begin_outermost(node)
        if node.branch is not None and parent and parent.is_implicit:
            parent.may_lack_main_branch = True
        if outermost in self._open:
            self._open[outermost].meet(node)
        if node.kind == "run" or node.is_observed:
            return
        self._open.setdefault(outermost, _UnderWay()).add(node)
        for run in itertools.islice(self._open, 2) if len(self._open) > 1 else ():  # The rest are marked.
            run.has_neighbours = outermost.has_neighbours = True
        if node.kind in ("model", "tool") and not node.is_by_hand:
            self._newly_begun[node] = None

    def ended(self, node: Recorded, end: events.End) -> None:
        outermost = node.outermost
        self._idle_since[node.parent, node.branch] = end.time
        if node is outermost:
            self._end_outermost(node)
        if node.open_until != math.inf:
            return
        (under_way := self._open[outermost]).remove(node, end)
        if not (under_way.alone or under_way.crowded):
            del self._open[outermost]
        if node.kind in ("model", "tool"):
            outermost.ended_calls.append(node)
            outermost.ended_among_neighbours.append(node)
            # A stream is answered at its start, and what began meanwhile may be its own reader's work.
            if end.status in ("ok", "error") and not node.is_streamed and not node.is_by_hand:
                self._hand_over_newly_begun(node)

    def _hand_over_newly_begun(self, node: Recorded) -> None:
        neighbours = node.outermost.ended_among_neighbours
        others = [each for each in self._newly_begun if each is not node]
        node.begun_before_end = [each for each in others if each.outermost.ended_among_neighbours is neighbours]
        is_nested = sum(each.kind in ("model", "tool") for each in node.lineage()) > 1  # It may never be asked for.
        self._newly_begun = dict.fromkeys([*(each for each in others if is_nested and each.end is None), node])

    def _begin_outermost(self, run: Recorded) -> None:
        last, run.busy_since = self._last_run, run.time
        neighbour = next(reversed(self._open_runs), None)
        if last is not None and last.end is not None and run.time - last.end.time < _AT_ONCE_SECONDS:
            run.busy_since = last.busy_since
            neighbour = neighbour or (last if last.has_neighbours else None)  # A batch's runs may all end together.
        if neighbour is not None:
            run.ended_among_neighbours, run.lull = neighbour.ended_among_neighbours, run.time - neighbour.time
        self._open_runs[run] = None

    def _end_outermost(self, run: Recorded) -> None:
        self._open_runs.pop(run, None)
        self._last_run = run
        # An implicit run and a library's machine end with the process or a collection, which nothing should wait for.
        is_machine = run.graph is not None and run.graph.kind == "statechart"
        if run.has_neighbours and not (run.is_implicit or is_machine):
            run.ended_among_neighbours.append(run)
