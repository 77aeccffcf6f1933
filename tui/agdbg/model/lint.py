"""Faults of a declared graph itself, whatever is asked of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agdbg.model.entries import NOW
from agdbg.model.trail import Trail
from agent_hook.protocol.events import Edge, Node
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.statechart import Statechart, answers, is_built_in

SEVERITIES = {
    "unknown-target": "error",
    "unreachable-state": "error",
    "dead-end": "warning",
    "missing-final": "warning",
    "undeclared-event": "warning",
    "invoke-without-on-error": "warning",
}
THE_MACHINE = "(machine)"


@dataclass(frozen=True)
class Problem:
    code: str
    path: str
    """The id of the state that it is in."""
    message: str

    @property
    def severity(self) -> str:
        return SEVERITIES[self.code]


def lint(trails: Sequence[Trail]) -> list[Problem]:
    """Of runs that declare the same graph."""
    chart = trails[0].chart
    learned = list(dict.fromkeys(edge for trail in trails for edge in trail.edges if edge not in chart.edges))
    # Code may know ways that its library's graph does not. Under `machine=`, those are findings instead.
    trusted = [] if chart.kind == "machine" else trails
    reachable = _reachable(chart, [node for node in chart.nodes if any(each.visits(node, NOW) for each in trusted)])
    problems = [
        *_unknown_targets(chart),
        *_unreachable(chart, reachable),
        *_dead_ends(chart, reachable - {edge.source for edge in learned if trusted}),
        *_missing_final(chart),
        *_undeclared_events(chart, learned),
        *_unhandled_errors(chart),
    ]
    return list(dict.fromkeys(problems))


def _states(chart: Statechart) -> list[Node]:
    return [node for node in chart.nodes.values() if node.kind == "state"]


def _reachable(chart: Statechart, visited: list[str]) -> set[str]:
    pending = [*visited, *chart.around(chart.entered(None))]
    if not any(node.initial and node.kind == "state" for node in chart.children(None)):
        pending += [node.id for node in chart.children(None)]  # With no known start, any state may be it.
    found: set[str] = set()
    opened: set[str] = set()
    for state in pending:
        if state in found or state not in chart.nodes:
            continue
        found.add(state)
        node = chart.nodes[state]
        if node.dynamic and chart.kind:
            return set(chart.nodes)
        targets = {edge.target for edge in chart.leaving(state)}
        if node.dynamic:  # A flow's node can go anywhere in its own graph, and in the one around it.
            targets |= {each.id for outer in (*chart.lineage(node.parent), None) for each in chart.children(outer)}
        inside = chart.children(state)
        if any(each.kind == "undefined" for each in inside) or not (chart.kind or any(e.initial for e in inside)):
            targets |= {each.id for each in inside}
        pending += [each for target in targets - opened for each in chart.opens(target)]
        opened |= targets
    return found


def _unknown_targets(chart: Statechart) -> Iterator[Problem]:
    ids = [node.id for node in _states(chart)]
    for node in chart.nodes.values():
        if node.kind == "undefined":
            message = f"it starts in {node.name}, which is not one of its states{suggest(node.id, ids)}"
            yield Problem("unknown-target", node.parent or THE_MACHINE, message)
    for edge in chart.edges:
        if edge.target not in chart.nodes or chart.nodes[edge.target].kind == "undefined":
            name = edge.target.rpartition(".")[2]
            elsewhere = next((node.id for node in _states(chart) if node.name == name), None)
            hint = f"; {elsewhere} is at another level" if elsewhere else suggest(edge.target, ids)
            message = f"{edge.event or 'a transition'} leads to {edge.target}, which is not a state{hint}"
            yield Problem("unknown-target", edge.source, message)


def _unreachable(chart: Statechart, reachable: set[str]) -> Iterator[Problem]:
    for node in _states(chart):
        if node.id not in reachable and not node.history and (node.parent is None or node.parent in reachable):
            yield Problem("unreachable-state", node.id, "no way leads here from the initial state")


def _dead_ends(chart: Statechart, suspects: set[str]) -> Iterator[Problem]:
    for node in _states(chart):
        if node.id not in suspects or node.history or chart.children(node.id):
            continue
        if node.final and (node.parent is None or not chart.kind):
            continue
        if not _has_way_out(chart, node):
            problem = (
                "no transition follows when it finishes" if node.final else "it is not final, and nothing leaves it"
            )
            yield Problem("dead-end", node.id, f"the run is stuck here: {problem}")


def _has_way_out(chart: Statechart, node: Node) -> bool:
    path = chart.lineage(node.id)

    def moves(edge: Edge) -> bool:
        waits_for_final = edge.event == "done" and edge.source != node.id and not chart.nodes[edge.source].invokes
        is_to_state = edge.target not in chart.nodes or chart.nodes[edge.target].kind in ("state", "undefined")
        return is_to_state and edge.target != edge.source and (node.final or not waits_for_final)

    for state, outer in zip(path, [*path[1:], None], strict=True):
        if chart.nodes[state].dynamic or any(map(moves, chart.leaving(state))):
            return True
        if not chart.kind:
            return False
        if chart.is_parallel(outer):
            # A region may rest for good, unless the state around it waits for all its regions to finish.
            is_awaited = outer is not None and any(edge.event == "done" for edge in chart.leaving(outer))
            if node.final or not is_awaited:
                return True
    return False


def _missing_final(chart: Statechart) -> Iterator[Problem]:
    def can_finish(state: str | None) -> bool:
        children = [node for node in chart.children(state) if not node.history]
        if chart.is_parallel(state):
            return all(node.final or can_finish(node.id) for node in children)
        return any(node.final or (node.dynamic and not chart.kind) for node in children)

    if chart.children(None) and not can_finish(None):
        yield Problem("missing-final", THE_MACHINE, "it has no final state, so no run of it can finish")


def _undeclared_events(chart: Statechart, learned: list[Edge]) -> Iterator[Problem]:
    for edge in chart.edges if chart.events is not None else ():
        if not is_built_in(edge.event) and not any(answers(edge, event) for event in chart.events or ()):
            hint = suggest(str(edge.event), chart.events or ())
            yield Problem("undeclared-event", edge.source, f"it handles {edge.event}, which is not declared{hint}")
    is_closed = chart.kind == "machine" and not any(node.dynamic for node in chart.nodes.values())
    for edge in learned if is_closed else ():
        if edge.event is None or edge.source not in chart.nodes or edge.event in (chart.events or ()):
            continue
        if not any(answers(each, edge.event) for each in chart.edges):
            yield Problem("undeclared-event", edge.source, f"the run left it on {edge.event}, which is not declared")


def _unhandled_errors(chart: Statechart) -> Iterator[Problem]:
    for path, invokes in ((THE_MACHINE, chart.invokes), *((node.id, node.invokes) for node in _states(chart))):
        for invoked in invokes:
            if not invoked.has_on_error:
                message = f"it invokes {invoked.name} with no onError, so a failure there stops the whole machine"
                yield Problem("invoke-without-on-error", path, message)
