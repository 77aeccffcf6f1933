"""Faults of a declared graph itself, whatever is asked of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from agdbg.model.entries import NOW
from agdbg.model.trail import Trail
from agent_hook.protocol.events import Edge, Node
from agent_hook.protocol.paths import suggest
from agent_hook.statechart.chart import Statechart, answers, is_built_in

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
    visited = [node for node in chart.nodes if any(each.visits(node, NOW) for each in trusted)]
    first = [node.id for node in chart.children(None)] if _has_no_start(chart, None) else [None]
    within = reachable(chart, [*visited, *(each for state in first for each in chart.around(chart.entered(state)))])
    unexplained = within - {edge.source for edge in learned if trusted}
    problems = [
        *_unknown_targets(chart),
        *_unreachable(chart, within),
        *_dead_ends(chart, unexplained),
        *_traps(chart, unexplained),
        *_missing_final(chart),
        *_undeclared_events(chart, learned),
        *_unhandled_errors(chart),
    ]
    return list(dict.fromkeys(problems))


def _states(chart: Statechart) -> list[Node]:
    return [node for node in chart.nodes.values() if node.kind == "state"]


def _usable(chart: Statechart, state: str, within: Collection[str]) -> list[Edge]:
    """The edges of a state that can ever be taken, if only the states `within` can be reached."""
    edges = chart.leaving(state)
    if not chart.kind or chart.nodes[state].dynamic:
        return edges
    if any(edge.event is None and not edge.guard and not edge.is_internal for edge in edges):
        edges = [edge for edge in edges if edge.event is None]  # It never waits for an event.
    can_finish = chart.is_done(state, tuple(within)) if any(edge.awaits == "final" for edge in edges) else False
    usable, certain = [], set()
    for edge in edges:
        if (edge.event not in certain or edge.also) and (edge.awaits != "final" or can_finish):
            usable.append(edge)
            certain |= set() if edge.guard or edge.awaits else {edge.event}
    return usable


def reachable(chart: Statechart, start: list[str], *, trusts_code: bool = True) -> set[str]:
    """`trusts_code` takes a state in which code picks the way to lead anywhere."""
    found: set[str] = set()
    pending = start
    while fresh := {state for state in pending if state in chart.nodes} - found:
        found |= fresh
        if trusts_code and chart.kind and any(chart.nodes[state].dynamic for state in fresh):
            return set(chart.nodes)
        # An `onDone` may have become usable since its state was first met.
        finishing = [state for state in found - fresh if any(edge.awaits == "final" for edge in chart.leaving(state))]
        targets = {edge.target for state in (*fresh, *finishing) for edge in _usable(chart, state, found)}
        for node in map(chart.nodes.__getitem__, fresh):
            if node.dynamic and trusts_code:  # A flow's node can go anywhere in its graph, and in the one around it.
                targets |= {each.id for outer in (*chart.lineage(node.parent), None) for each in chart.children(outer)}
            if _has_no_start(chart, node.id):
                targets |= {each.id for each in chart.children(node.id)}
        pending = [*targets, *(each for target in targets for each in chart.around(chart.move((), target)))]
    return found


def _has_no_start(chart: Statechart, state: str | None) -> bool:
    """A library may let a machine rest in a state that has others inside, and so needs none."""
    inside = chart.children(state)
    starts = [node for node in inside if node.initial or chart.is_parallel(state)]
    is_entered = state is None or not chart.kind or any(edge.target == state for edge in chart.edges)
    needs_one = state is None or (chart.kind != "statechart" and (is_entered or chart.nodes[state].initial))
    return bool(inside) and (any(node.kind == "undefined" for node in starts) or (not starts and needs_one))


def _declared_in(edge: Edge) -> str:
    return THE_MACHINE if edge.is_inherited else edge.source


def _unknown_targets(chart: Statechart) -> Iterator[Problem]:
    ids = [node.id for node in _states(chart)]
    for state in (None, *ids) if chart.kind == "machine" else ():
        if _has_no_start(chart, state) and not any(node.initial for node in chart.children(state)):
            yield Problem("unknown-target", state or THE_MACHINE, "it has states inside, but none is its `initial`")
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
            yield Problem("unknown-target", _declared_in(edge), message)


def _unreachable(chart: Statechart, within: set[str]) -> Iterator[Problem]:
    for node in _states(chart):
        if node.id not in within and not node.history and (node.parent is None or node.parent in within):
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
        is_to_state = edge.target not in chart.nodes or chart.nodes[edge.target].kind in ("state", "undefined")
        return is_to_state and edge.target != edge.source and (node.final or edge.awaits != "final")

    for state, outer in zip(path, [*path[1:], None], strict=True):
        if chart.nodes[state].dynamic or any(map(moves, chart.leaving(state))):
            return True
        if not chart.kind:
            return False
        if chart.is_parallel(outer):
            # A region may rest for good, unless the state around it waits for all its regions to finish.
            is_awaited = outer is not None and any(edge.awaits == "final" for edge in chart.leaving(outer))
            if node.final or not is_awaited:
                return True
    return False


def _traps(chart: Statechart, within: set[str]) -> Iterator[Problem]:
    """In a machine that is meant to finish: states that lead only to each other. A parallel state counts as one."""
    if not chart.kind or chart.is_parallel(None) or not any(node.final for node in chart.children(None)):
        return

    def place(state: str) -> str:
        return next((outer for outer in reversed(chart.lineage(state)) if chart.is_parallel(outer)), state)

    leads_to: dict[str, set[str]] = {}
    for node in _states(chart):
        if node.id in within and not node.history and not chart.children(node.id):
            edges = [edge for state in chart.lineage(node.id) for edge in _usable(chart, state, within)]
            edges = [edge for edge in edges if edge.awaits != "final" or node.final]
            targets = {place(leaf) for edge in edges for leaf in chart.entered(edge.target)}
            is_open = any(chart.nodes[state].dynamic for state in chart.lineage(node.id))
            ends = is_open or (node.final and node.parent is None)
            leads_to.setdefault(place(node.id), set()).update(targets, [THE_MACHINE] * ends)
    ahead = {state: _closure(leads_to, state) for state in leads_to}
    for first, circle in ahead.items():
        is_closed = all(ahead.get(state) == circle for state in circle)
        if is_closed and first == min(circle) and (len(circle) > 1 or chart.is_parallel(first)):
            states = (
                f"{', '.join(sorted(circle)[:8])} lead only to each other" if len(circle) > 1 else "nothing leaves it"
            )
            yield Problem("dead-end", first, f"the run can never finish from here: {states}")


def _closure(leads_to: dict[str, set[str]], state: str) -> set[str]:
    found, pending = {state}, [state]
    for each in pending:
        pending += leads_to.get(each, set()) - found
        found.update(leads_to.get(each, ()))
    return found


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
        if not is_built_in(edge) and not any(answers(edge, event) for event in chart.events or ()):
            hint = suggest(str(edge.event), chart.events or ())
            yield Problem(
                "undeclared-event", _declared_in(edge), f"it handles {edge.event}, which is not declared{hint}"
            )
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
