"""`findings` and `usage`."""

from dataclasses import asdict

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply, command
from agdbg.model.entries import Entry
from agdbg.model.usage import context_sizes, stop_reason
from agdbg.text.safe import styled
from agdbg.text.summaries import SEVERITY_MARKS, finding_text
from agdbg.text.usage import agent_spendings, usage_lines
from agent_hook.control.spending import Spending
from agent_hook.findings.codes import ADVICE
from agent_hook.findings.observed import Finding
from agent_hook.protocol.usage import COUNTS
from agent_hook.protocol.values import Json


def finding_data(finding: Finding) -> dict[str, Json]:
    names = ("code", "severity", "seq", "message", "evidence")
    return {name: getattr(finding, name) for name in names} | {"advice": ADVICE[finding.code]}


def finding_lines(finding: Finding) -> list[Text]:
    first = styled(
        (f"{finding.seq:>5} ", "dim"),
        (f"{finding.severity:<7} ", SEVERITY_MARKS[finding.severity][1]),
        finding_text(finding),
    )
    evidence = f"See {', '.join(map(str, finding.evidence[:12]))}{', …' * (len(finding.evidence) > 12)}."
    return [first, *([styled((f"{'':6}{evidence} {ADVICE[finding.code]}", "dim"))] * (finding.severity != "note"))]


def _listed(debugger: Debugger) -> dict[Entry, Finding]:
    """Those of the pinned run, or else all."""
    found, pinned = debugger.current.history.findings if debugger.current else {}, debugger.pinned_run
    return (
        found if pinned is None else {entry: each for entry, each in found.items() if pinned.entry in entry.lineage()}
    )


@command("look", "findings", key="!", applies=_listed, asks=True)
async def findings(debugger: Debugger, text: str) -> Reply:
    """List what looks wrong. On the screen, choosing one goes to it, and ] goes through its evidence."""
    source, listed = debugger.source, _listed(debugger)
    if not debugger.frontend.is_screen or not listed:
        lines = [line for finding in listed.values() for line in finding_lines(finding)]
        return Reply(lines or [styled("no findings")], list(map(finding_data, listed.values())))
    ordered = sorted(listed.items(), key=lambda item: item[1].severity == "note")
    options = [(f"{SEVERITY_MARKS[each.severity][0]} {each.seq} {each.code}", each.message) for _, each in ordered]
    chosen = await debugger.frontend.choose("Findings", "", options)
    if chosen is None:
        return Reply()
    entry, finding = ordered[chosen]
    debugger.switch_to(source)
    debugger.matches = [(found, seq) for seq in finding.evidence if (found := source.history.entry(seq))]
    source.outline.reveal(entry)
    debugger.look_at(entry)
    return Reply(finding_lines(finding))


def _agent_data(agent: Entry, name: str, spending: Spending) -> Json:
    models, is_known = spending.models.values(), not spending.calls_without_usage
    counts = {count: sum(getattr(model, count) for model in models) if is_known else None for count in COUNTS}
    cost = spending.known_cost if is_known and not spending.unpriced_models() else None
    return {"seq": agent.seq, "name": name, "calls": sum(model.calls for model in models), **counts, "cost": cost}


@command("look", "usage")
async def usage(debugger: Debugger, text: str) -> Reply:
    """Show one run's calls, failures and time by tool, tokens and cost by model and agent, and context size."""
    history, run = debugger.source.history, debugger.require_run()
    await debugger.wait_for_prices(history, run)
    spending = run.spending()
    models = {
        name: {
            "calls": model.calls,
            "input_tokens": None if model.calls_without_usage else model.input_tokens,
            "output_tokens": None if model.calls_without_usage else model.output_tokens,
            "cost": None if model.calls_without_usage else spending.cost_of(name),
        }
        | {count: number for count in ("cache_read_tokens", "cache_write_tokens") if (number := getattr(model, count))}
        for name, model in spending.models.items()
    }
    untimed = {} if history.is_timed else {"seconds": None}
    data = {
        "run": run.number,
        "stop_reason": stop_reason(history, run),
        "tools": {name: asdict(use) | untimed for name, use in run.tools.items()},
        "models": models,
        "agents": [_agent_data(*each) for each in agent_spendings(history, run)],
        "context": list(map(asdict, context_sizes(history, run))),
    }
    scope = f"only run {run.number} {run.name}, of {len(history.runs)} runs; `switch RUN` picks another"
    lines = [styled((scope, "dim"))] if any(run not in each.lineage() for each in history.runs) else []
    return Reply([*lines, *(line.whole() for line in usage_lines(history, run))], data)
