"""`overview`: a run on one page, whatever its length, with the commands that show what was left out."""

import itertools
from collections.abc import Iterator

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.console.look import entry_line
from agdbg.console.program import process_facts
from agdbg.console.registry import Reply, command, whole_number
from agdbg.model.entries import Entry, Run
from agdbg.model.payloads import Payload
from agdbg.text import units
from agdbg.text.safe import styled
from agdbg.text.summaries import finding_text, hold_lines
from agdbg.text.usage import run_summary
from agdbg.text.values import preview
from agent_hook.errors import Refused
from agent_hook.protocol.conversation import read_message, read_reply, read_request
from agent_hook.protocol.values import ABSENT

_MOST_ROWS = 28
_FIRST_ROWS = 8
_ODD_ROWS = 6
_MOST_FINDINGS = 4
_MOST_TOOLS = 8
_DEEPEST = 6
_LONGEST_CYCLE = 6
_BYTES_FOR_ROWS = 3200
_BYTES_FOR_A_LINE = 280


@command("look", "overview [SEQ]", applies=lambda debugger: False)
async def overview(debugger: Debugger, text: str) -> Reply:
    """Sum up the run on one page: its task, its outcome, findings, and its first, failed and last calls. With SEQ,
    list its calls from there."""
    source = debugger.current
    if source is None or debugger.run is None:
        return Reply.of("no run, model call or tool call has been seen")
    if text:
        lines = list(_page(debugger, whole_number(text, "a moment")))
    else:
        run = debugger.pinned_run or _outermost(debugger.run)
        if run.by_hand and debugger.pinned_run is None:
            run = next((each for each in reversed(source.history.runs) if not (each.by_hand or each.parent)), run)
        await debugger.wait_for_prices(source.history, run)
        lines = [*(_cut(line, _BYTES_FOR_A_LINE) for line in _facts(debugger, run)), *_outline(debugger, run)]
    return Reply(lines)


def _outermost(run: Run) -> Run:
    return [*run.lineage()][-1]


def _cut(line: Text, most_bytes: int) -> Text:
    """Bytes follow a model's tokens more closely than characters do."""
    kept = len(line.plain.encode()[:most_bytes].decode(errors="ignore"))
    return line if kept == len(line) else styled(line[:kept], "…")


def _facts(debugger: Debugger, run: Run) -> Iterator[Text]:
    source, history = debugger.source, debugger.source.history
    yield styled((source.name, "bold"), (f"  {process_facts(source)}", "dim"))
    yield styled((f"run {run.number} {run.name[:60]}", "bold"), f"  {run_summary(history, run)}")
    if others := [each for each in history.runs if each.parent is None and each is not _outermost(run)]:
        odd = [str(each.number) for each in others if any(found.severity != "note" for found in each.findings)]
        warned = f", with warnings in {', '.join(odd[:10])}{', …' * (len(odd) > 10)}" if odd else ""
        yield styled(f"{units.plural(len(others), 'other run')}{warned}: `runs` lists them, `switch RUN` picks one")
    if len(debugger.sources) > 1:
        yield styled(f"{len(debugger.sources)} processes: `runs` lists them, `switch pid PID` picks one")
    yield from hold_lines(debugger.hold)[:2] if debugger.hold else ()
    yield from _task_and_outcome(debugger, run)
    tools = sorted(run.tools.items(), key=lambda item: (-item[1].failures, -item[1].calls))
    used = [f"{name} {use.calls}" + f" ({use.failures} failed)" * bool(use.failures) for name, use in tools]
    if used:
        yield styled(("tools (more in `usage`): ", "dim"), ", ".join(used[:_MOST_TOOLS]))
        yield styled(('`filter name == "TOOL"` lists the arguments and results of one, in every run', "dim"))
    findings = [each for entry, each in history.findings.items() if run.entry in entry.lineage()]
    findings.sort(key=lambda each: ("error", "warning", "note").index(each.severity))
    more = ", the first of which follow; `findings` has all" if len(findings) > _MOST_FINDINGS else ""
    yield styled((f"{units.plural(len(findings), 'finding')}{more}", "dim"))
    yield from (styled((f"{each.seq:>5} ", "dim"), finding_text(each)) for each in findings[:_MOST_FINDINGS])


def _task_and_outcome(debugger: Debugger, run: Run) -> Iterator[Text]:
    history = debugger.source.history
    if run.model_calls:
        first, last = run.model_calls[0], run.model_calls[-1]
        messages = map(read_message, reversed(read_request(Payload(history, first).args).prompt))
        if task := next((each.text for each in messages if each.role == "user" and each.text), None):
            yield styled((f"asked at {first.seq}: ", "dim"), task[:_BYTES_FOR_A_LINE])
        result = Payload(history, last).result
        if said := "".join(each.text for each in (() if result is ABSENT else read_reply(result))):
            yield styled((f"last said at {last.seq}: ", "dim"), said[:_BYTES_FOR_A_LINE])
    whole = Payload(history, run.entry)
    if whole.error is not None:
        yield styled(("raised: ", "dim"), f"{whole.error.type}: {whole.error.message[:_BYTES_FOR_A_LINE]}")
    elif whole.result not in (None, ABSENT):
        yield styled(("returned: ", "dim"), preview(whole.result, _BYTES_FOR_A_LINE))


def _rows_of(debugger: Debugger, run: Run) -> list[Entry]:
    runs = {each for each in debugger.source.history.runs if run in each.lineage()}
    return [
        entry
        for entry in debugger.source.history.entries
        if entry.run in runs and entry is not run.entry and entry.kind not in ("finding", "summary")
    ]


def _row(debugger: Debugger, entry: Entry, among: int) -> Text:
    room = min(_BYTES_FOR_A_LINE, _BYTES_FOR_ROWS // among)
    line = entry_line(debugger, entry, width=room - 20)
    number = line.plain.index(str(entry.seq)) + len(str(entry.seq))
    return _cut(styled(line[:number], " " * min(_DEEPEST, max(0, entry.depth - 1)), line[number:]), room)


def _left_out(count: int, first: Entry) -> Text:
    return styled((f"      … {units.plural(count, 'row')}: overview {first.seq}", "dim"))


def _folded(entries: list[Entry], rows: list[Text]) -> Iterator[Text]:
    """Rows that only repeat the few before them, as in a loop, are counted."""
    texts = [row.plain.lstrip().removeprefix(str(entry.seq)) for entry, row in zip(entries, rows, strict=True)]

    def repeated(start: int, period: int) -> int:
        same = itertools.takewhile(lambda at: texts[at] == texts[at - period], range(start, len(texts)))
        return len(list(same)) // period * period

    at = folded_up_to = 0
    while at < len(rows):
        periods = range(1, min(at - folded_up_to, _LONGEST_CYCLE) + 1)
        count, period = max(((repeated(at, each), each) for each in periods), key=lambda pair: pair[0], default=(0, 1))
        if count > 1:
            above = f"the {period} rows above" if period > 1 else "the row above"
            times = units.plural(count // period, "more time")
            yield styled((f"      … {above}, {times}: overview {entries[at].seq}", "dim"))
            folded_up_to = at + count
        else:
            yield rows[at]
        at += max(1, count)


def _outline(debugger: Debugger, run: Run) -> Iterator[Text]:
    rows, source = _rows_of(debugger, run), debugger.source
    shown = set(range(len(rows)))
    if len(rows) > _MOST_ROWS:
        odd = (at for at, each in enumerate(rows) if each.kind == "intervention" or source.status_of(each) == "error")
        shown = {*range(_FIRST_ROWS), *itertools.islice(odd, _ODD_ROWS)}
        shown.update(range(len(rows) - _MOST_ROWS + len(shown), len(rows)))
    if rows:
        yield styled(("calls (`show SEQ` prints one whole):", "dim"))
    for is_shown, group in itertools.groupby(range(len(rows)), shown.__contains__):
        entries = [rows[at] for at in group]
        if is_shown:
            yield from _folded(entries, [_row(debugger, entry, len(shown)) for entry in entries])
        else:
            yield _left_out(len(entries), entries[0])


def _page(debugger: Debugger, seq: int) -> Iterator[Text]:
    history = debugger.source.history
    start = history.entry_at(seq) if seq <= history.last_seq else None
    if start is None or start.run is None:
        raise Refused(f"no run has a moment {seq}: this history runs from 1 to {history.last_seq}")
    rows = [entry for entry in _rows_of(debugger, _outermost(start.run)) if entry.seq >= seq] or [start]
    shown, rest = rows[:_MOST_ROWS], rows[_MOST_ROWS:]
    yield from (_row(debugger, entry, len(shown)) for entry in shown)
    if rest:
        yield _left_out(len(rest), rest[0])
