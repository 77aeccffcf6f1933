"""`compare`: this run beside another."""

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command
from agdbg.errors import BadInput
from agdbg.model.alignment import Side, align
from agdbg.sources.targets import open_file
from agdbg.text.comparison import comparison_data, comparison_lines, totals_line
from agent_hook.errors import Refused
from agent_hook.replay.comparison import Comparison


async def load_side(name: str) -> Side:
    """`FILE#RUN` is that run, and `FILE` all of its runs in order."""
    target = open_file(name)
    history = target.source.history
    history.may_put_off_findings = True
    await target.source.follow()
    if target.source.problem:
        raise BadInput(target.source.problem)
    if target.run is None:
        return Side(name, history, [run for run in history.runs if run.parent is None and not run.by_hand])
    try:
        return Side(name, history, [history.find_run(target.run)])
    except Refused as refusal:
        raise BadInput(f"{name}: {refusal}") from None


def _parent(debugger: Debugger) -> str | None:
    header = debugger.current.history.header if debugger.current else None
    return header.replay_of if header else None


@command("look", "compare [RUN|FILE]", applies=_parent, asks=True, needs=Need.HISTORY)
async def compare(debugger: Debugger, text: str) -> Reply:
    """Show this run beside another run or file. In a replay or a fork, beside its recording by default."""
    history, run = debugger.source.history, debugger.require_run()
    name = text or _parent(debugger)
    if name is None:
        raise Refused("name a run or a file to compare this run with")
    here = Side(f"run {run.number} {run.name}", history, [run])
    if name.isdecimal() or any(name in (each.name, each.thread_id) for each in history.runs):
        other = history.find_run(name)
        there = Side(f"run {other.number} {other.name}", history, [other])
    else:
        try:
            there = await load_side(name)
        except BadInput as problem:
            raise Refused(str(problem)) from None
        if len(there.runs) > 1:
            here = Side(
                debugger.source.name, history, [each for each in history.runs if not (each.parent or each.by_hand)]
            )
    pairs = align(there, here, Comparison())
    if not debugger.frontend.is_screen:
        return Reply(list(comparison_lines(there, here, pairs)), comparison_data(there, here, pairs))
    debugger.frontend.show_side_by_side(there, here, pairs)
    return Reply([totals_line(there, here, pairs)])
