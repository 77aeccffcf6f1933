"""The top line, which always says what the agent is doing."""

import os
import textwrap

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.console.reload import file_names, has_changed_source
from agdbg.model.entries import CALL_KINDS
from agdbg.text import units
from agdbg.text.safe import styled
from agdbg.text.summaries import hold_text, title
from agdbg.text.usage import PRICING, cost_text
from agdbg.ui.clicks import clickable
from agent_hook.control.breakpoints import DEFAULT_SPEC

_ENDINGS = {
    "loading": ("… LOADING", "bold reverse"),
    "reconnecting": ("… RECONNECTING", "bold reverse yellow"),
    "exited": ("■ ENDED", "bold reverse"),
    "reloaded": ("↻ RELOADED", "bold reverse"),
    "died": ("✗ DIED", "bold reverse red"),
    "recording": ("□ RECORDING", "bold reverse"),
    "failed": ("✗ FAILED", "bold reverse red"),
}


def _badge(word: str, style: str, detail: str = "") -> Text:
    return styled((f" {word} ", style), (f" {detail}" if detail else "", style.replace("reverse", "")))


def activity(debugger: Debugger) -> Text:
    source, hold, code = debugger.current, debugger.hold, debugger.progress.exit_code
    ending = "" if code is None else f"exit code {code}" if code >= 0 else f"signal {-code}"
    if source is None:
        return _badge(*_ENDINGS["exited"], ending) if ending else _badge("… WAITING", "bold reverse", "for an agent")
    if source.condition != "live" and not (source.is_live and hold is not None):
        detail = source.problem or ending or ("the history stays open" if source.condition == "died" else "")
        if changed := source.history.changed_source if source.condition == "reloaded" and not ending else None:
            detail = f"{os.path.basename(changed)} was saved"
        is_reading = source.condition == "loading" and source.loaded is not None
        return _badge(*_ENDINGS[source.condition], f"{source.loaded:.0%}" if is_reading else detail)
    is_busy = any(call.kind != "run" for call in source.history.open_calls.values())
    if hold is not None and not (hold.subject == "machine" and is_busy):
        others = len(source.status.holds) - 1
        detail = (
            hold_text(hold) + (f" ({hold.reason})" if hold.reason else "") + (f" · {others} more" if others else "")
        )
        return (
            _badge("◆ IDLE", "bold reverse cyan", detail)
            if hold.kind == "idle"
            else _badge("‖ HELD", "bold reverse yellow", detail)
        )
    if source.status.paused:
        return _badge("‖ PAUSING", "bold reverse yellow", "at the next stop point")
    latest = source.history.entries[-1].lineage() if source.history.entries else ()
    doing = next((entry for entry in latest if entry.status == "running" and entry.kind in CALL_KINDS), None)
    if (imported := source.status.imported) and not (imported.under_way or source.history.open_runs):
        word, style = ("● READY", "bold reverse green") if imported.is_ready else ("… IMPORTING", "bold reverse")
        return _badge(word, style, imported.name)
    if doing is None and not source.history.open_runs:
        return _badge("● LISTENING", "bold reverse green", "no run is active")
    return _badge("▶ RUNNING", "bold reverse green", title(doing) if doing else "")


def header_line(debugger: Debugger, width: int) -> Text:
    source, run, middle = debugger.current, debugger.run, activity(debugger)
    if debugger.cursor is not None:
        middle = styled(
            clickable(styled((f" ◀ PAST {debugger.cursor_seq} ", "bold reverse magenta")), "now"), " ", middle
        )
    header = source.history.header if source else None
    if source is not None and header is not None and header.replay_of is not None:
        word = "REPLAY" if header.live_from is None else f"FORK at {header.live_from}"
        word = "REPLAY, WENT LIVE" if "live" in source.history.how_holds_ended.values() else word
        middle = styled((f" ↺ {word} ", "bold reverse blue"), " ", middle)
    if source is None:
        return styled((" agdbg  ", "bold"), middle)
    if source.status.cannot_hold and not source.status.takes_events:
        middle = styled((" READ-ONLY ", "bold reverse"), " ", middle)
    if source.condition == "loading" and source.is_live and debugger.hold is not None:
        middle += styled((f"  reading history{'' if source.loaded is None else f' {source.loaded:.0%}'}", "yellow"))
    elif source.condition != "loading" and not source.history.has_all_findings:
        middle += styled(("  looking for findings", "dim"))
    if has_changed_source(debugger):
        changed = file_names(source.status.changed_sources or []) if width >= 120 else "source"
        middle = styled(clickable(styled((f" ✎ {changed} changed ", "bold reverse")), "command('reload')"), " ", middle)
    if source.status.lost_events:
        middle += styled((f"  {source.status.lost_events} events not recorded", "bold red"))
    facts, totals, right = [f"pid {source.pid}"] * bool(source.pid), [], styled()
    if run is not None:
        facts.append(f"run {run.number}/{len(source.history.runs)}")
        totals = [f"{units.count(run.entry.tokens)} tok"] if run.entry.tokens else []
        if run.entry.tokens and not source.history.prices.are_ready(run):
            totals.append(PRICING)
        elif run.entry.tokens and run.spending().known_cost:
            totals.append(cost_text(run.spending(), brief=True))
        totals += [units.duration(run.entry.worked(source.now))] if source.history.is_timed else []
        if warnings := sum(finding.severity != "note" for finding in run.findings):
            right += clickable(styled((f"! {warnings}  ", "bold yellow")), "command('findings')")
    # `agdbg run` arms `interrupt` by itself, and says so. Beside the user's own it would only confuse the count.
    if armed := [each for each in source.status.breakpoints if each.spec != DEFAULT_SPEC] or source.status.breakpoints:
        shown = (
            textwrap.shorten(armed[0].spec, 26, placeholder=" …") if len(armed) == 1 and width >= 100 else len(armed)
        )
        right += clickable(styled(("● ", "red"), (f"{shown}  ", "dim")), "command('breaks')")
    right += clickable(styled((" · ".join(totals) + " ", "dim")), "usage")
    name = styled((f" {source.name[:28]}", "bold"))
    # On a narrow screen the facts go first; what the agent is doing stays.
    while facts and name.cell_len + len(" · ".join(facts)) + middle.cell_len + right.cell_len + 7 > width:
        facts.pop(0)
    line = styled(clickable(styled(name, ("".join(f" · {fact}" for fact in facts), "dim")), "runs"), "  ", middle)
    if line.cell_len + right.cell_len >= width:
        return line
    return styled(line, " " * (width - line.cell_len - right.cell_len), right)
