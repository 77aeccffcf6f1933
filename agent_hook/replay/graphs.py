"""Compares the graph that a run declares with the recorded one."""

import weakref
from collections.abc import Iterator

from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.protocol.events import Divergence, Graph
from agent_hook.protocol.values import Json
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.counterparts import Counterparts
from agent_hook.replay.matching import diverges
from agent_hook.replay.recorded import Recorded


class Graphs:
    def __init__(self, comparison: Comparison, counterparts: Counterparts) -> None:
        self._comparison = comparison
        self._counterparts = counterparts
        self._declared: weakref.WeakKeyDictionary[ActiveRun, Graph] = weakref.WeakKeyDictionary()
        self._compared: weakref.WeakSet[ActiveRun] = weakref.WeakSet()

    def declare(self, run: ActiveRun, graph: Graph) -> None:
        if run not in self._declared or graph.kind == "statechart":  # A machine may still be put together.
            self._declared[run] = graph

    def divergences(self, call: Call) -> Iterator[Divergence]:
        """Each run is compared once, at the first stop point in it."""
        for run in call.run_record.with_enclosing_runs():
            recorded = self._counterparts.met.get(run)
            if recorded is not None and run not in self._compared:
                self._compared.add(run)
                if divergence := self._compare(run, recorded):
                    yield divergence

    def _compare(self, run: ActiveRun, recorded: Recorded) -> Divergence | None:
        old, new = recorded.graph, self._declared.get(run)
        came_later = old is not None and any(each.seq < old.seq for each in recorded.children[:1])
        if new is None and (came_later or run.is_implicit):  # Around a direct call, the server's `run` is left out.
            return None
        found = list(self._comparison.differences(_outline(old or Graph()), _outline(new or Graph()), "graph"))
        how = "is new" if old is None else "is gone" if new is None else "has changed"
        return diverges("graph", f"the graph of {run.name} {how}", recorded, found) if found else None


def _outline(graph: Graph) -> Json:
    edges = (f"{edge.source} → {edge.target}" + (f" on {edge.event}" if edge.event else "") for edge in graph.edges)
    return {
        "nodes": dict.fromkeys(sorted(node.id for node in graph.nodes), True),
        "edges": dict.fromkeys(sorted(edges), True),
    }
