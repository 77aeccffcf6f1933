"""`lint` and `reach`: questions about the graph rather than about the run."""

from collections.abc import Iterable

from anyio import to_thread
from rich.text import Text

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command
from agdbg.model import lint as rules
from agdbg.model.entries import Run
from agdbg.model.reach import chart_of, find_state, shortest_way
from agdbg.text import units
from agdbg.text.safe import styled
from agdbg.text.summaries import SEVERITY_MARKS
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json
from agent_hook.statechart.moves import Move

_OTHER_RUNS_SEARCHED = 100


def _declaring_runs(debugger: Debugger) -> Iterable[Run]:
    pinned = debugger.pinned_run
    runs = debugger.current.history.runs if debugger.current else []
    return (run for run in reversed(runs) if run.trails.declares_states and (not pinned or pinned in run.lineage()))


@command(
    "look", "lint", applies=lambda debugger: debugger.run and debugger.run.trails.declares_states, needs=Need.HISTORY
)
async def lint(debugger: Debugger, text: str) -> Reply:
    """Check the declared graphs themselves: unreachable states, dead ends, unknown targets and the like."""
    graphs: dict[tuple[str, frozenset[object]], list[Run]] = {}
    for run in _declaring_runs(debugger):
        graphs.setdefault((run.name, frozenset(run.state_trail.declared)), []).append(run)
    if not debugger.source or not graphs:
        return Reply.of("nothing to check: no run declares a graph", [])
    lines: list[Text] = []
    data: list[Json] = []
    for (name, _), runs in reversed(graphs.items()):
        problems = rules.lint([run.state_trail for run in runs])
        lines.append(
            styled((name, "bold"), f": {units.plural(len(problems), 'problem') if problems else 'no problems'}")
        )
        for each in problems:
            style = SEVERITY_MARKS[each.severity][1]
            lines.append(
                styled((f"  {each.severity:<7} {each.code}", style), (f"  {each.path}", "bold"), f": {each.message}")
            )
            data.append(
                {
                    "machine": name,
                    "code": each.code,
                    "severity": each.severity,
                    "path": each.path,
                    "message": each.message,
                }
            )
    return Reply(lines, data)


def _drawn_run(debugger: Debugger) -> Run | None:
    return next((run for run in debugger.run.lineage() if run.state_trail.nodes), None) if debugger.run else None


def _may_reach(debugger: Debugger) -> object:
    return debugger.runs_far_behind or _drawn_run(debugger)


def _state_names(debugger: Debugger, words: list[str], typing: str) -> list[str]:
    run = None if words else _drawn_run(debugger)
    return [name for node in run.state_trail.nodes.values() for name in (node.name, node.id)] if run else []


@command("look", "reach STATE", applies=_may_reach, complete=_state_names, needs=Need.HISTORY)
async def reach(debugger: Debugger, text: str) -> Reply:
    """Show a shortest path of events from where the run is to a state, with the guards on it."""
    run = debugger.require_run() and _drawn_run(debugger)
    if run is None:
        raise Refused("this run has no states")
    # From inside a child machine, a state of its parent is as likely to be meant; then one of another machine.
    others = reversed(debugger.source.history.runs[-_OTHER_RUNS_SEARCHED:])
    run = next((each for each in (*run.lineage(), *others) if _has_state(each, text)), run)
    chart = chart_of(run.state_trail)
    goal = find_state(chart, text)
    start = run.state_trail.standing_at(debugger.cursor_seq)
    if not start.active:
        raise Refused("the machine has no initial state, and the run has not entered one")
    here, way = " + ".join(start.active), await to_thread.run_sync(shortest_way, chart, start, goal)
    if way is None:
        reachable = rules.reachable(chart, chart.around(start.active), trusts_code=False)
        chooser = next((node.id for node in chart.nodes.values() if node.dynamic and node.id in reachable), None)
        maybe = f"; code chooses where {chooser} leads, so there may be one" if chooser else ""
        raise Refused(f"no {'known ' * bool(chooser)}path leads from {here} to {goal}{maybe}")
    steps = [
        {
            "event": edge.event,
            "guard": " and ".join(move.conditions) or None,
            "source": edge.source,
            "target": edge.target,
        }
        for move in way
        for edge in move.edges
    ]
    events = [move.event for move in way if not move.is_automatic]
    length = units.plural(len(events), "event") if chart.kind else units.plural(len(way), "step")
    head = styled(f"{here} to {goal}: {length}" if way else f"the run is in {goal} now")
    return Reply(
        [head, *map(_move_line, way)], {"from": list(start.active), "to": goal, "events": events, "path": steps}
    )


def _has_state(run: Run, word: str) -> bool:
    return any(f".{node}".endswith(f".{word}") for node in run.state_trail.nodes)


def _move_line(move: Move) -> Text:
    guards = f" [{' and '.join(move.conditions)}]" if move.conditions else ""
    targets = " + ".join(dict.fromkeys(target for edge in move.edges for target in (edge.target, *edge.also)))
    return styled(
        "  ",
        (move.event or "", "bold cyan"),
        (guards, "yellow"),
        " → " if guards or move.event else "→ ",
        targets,
    )
