"""Looking at a moment: `print`, `where`, `show`, `goto`, `diff`, `copy` and `help`."""

import linecache
import os

from rich.text import Text

from agdbg.console.code import read_frame
from agdbg.console.completers import paths
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import COMMANDS, GROUPS, Reply, command, lookup_command, whole_number
from agdbg.model.entries import NOW, Entry, Run, tokens_between
from agdbg.model.payloads import ENTRY_NAMES, Payload
from agdbg.sources.source import Source
from agdbg.text.changes import diff_lines
from agdbg.text.details import details
from agdbg.text.document import highlight
from agdbg.text.safe import styled
from agdbg.text.summaries import hold_lines, mark, summary, title
from agdbg.text.values import as_plain_text, sent_to_copy, value_reply
from agent_hook.capture.scalars import safe_text
from agent_hook.control.expressions import Expression
from agent_hook.errors import Refused
from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.storage.process_lineage import birth_of


def entry_line(debugger: Debugger, entry: Entry, seq: int | None = None, width: int = 80) -> Text:
    source = debugger.source
    number = (f"{seq or entry.seq:>5} ", "dim")
    status = mark(source.history, entry, source.status_of(entry))
    return styled(number, status, " ", summary(source.history, entry, width))


def change_data(change: Change) -> Json:
    values = {name: value for name, value in (("before", change.old), ("after", change.new)) if value is not ABSENT}
    return {"change": change.kind, "path": format_path(("state", *change.path)), **values}


async def _evaluate(debugger: Debugger, text: str) -> Json:
    expression = Expression(text, ENTRY_NAMES)
    if "locals" in expression.names and debugger.hold is not None and debugger.cursor is None:
        await read_frame(debugger)
    return expression.value(debugger.scope())


def _expression_needs(debugger: Debugger, text: str) -> Need:
    hold = debugger.hold if debugger.cursor is None else None
    return Need.STATUS if hold and Expression(text, ENTRY_NAMES).names <= hold.values.keys() else Need.HISTORY


@command("look", "print EXPR", alias="p", complete=paths(ENTRY_NAMES), needs=_expression_needs)
async def print_(debugger: Debugger, text: str) -> Reply:
    """Evaluate an expression at the cursor, or at the selected hold."""
    value = await _evaluate(debugger, text)
    return Reply(value_reply(value), value)


@command("look", "copy EXPR", complete=paths(ENTRY_NAMES), needs=_expression_needs)
async def copy(debugger: Debugger, text: str) -> Reply:
    """Ask the terminal to put a value on the clipboard."""
    copied = as_plain_text(await _evaluate(debugger, text))
    debugger.frontend.copy(copied)
    return Reply.of(sent_to_copy(copied))


def _require_entry(debugger: Debugger) -> Entry:
    if debugger.source and debugger.entry is None:
        raise Refused("nothing has happened yet")
    assert debugger.entry is not None
    return debugger.entry


@command("look", "where", key="w", needs=Need.HISTORY)
async def where(debugger: Debugger, text: str) -> Reply:
    """Show the runs and calls around the hold or the cursor, each with its source line."""
    source = debugger.source
    hold = debugger.hold if debugger.cursor is None else None
    entry = debugger.entry if hold else _require_entry(debugger)
    places = (
        [(each.seq, title(each), Payload(source.history, each).where, None) for each in entry.lineage()]
        if entry
        else []
    )
    frames: list[tuple[int, str, str | None, str | None]] = list(reversed(places))
    if hold is not None:
        here = (hold.call, f"{hold.kind} {hold.id}", hold.where, hold.source_line)
        frames = (
            [*frames[:-1], (*frames[-1][:2], *here[2:])] if frames and frames[-1][2] == hold.where else [*frames, here]
        )
    lines, data = hold_lines(hold) if hold else [], []
    for depth, (seq, name, place, code) in enumerate(frames):
        file, _, number = (place or "").rpartition(":")
        if code is None and number.isdecimal() and file.endswith(".py") and _is_here(source, file):
            code = safe_text(linecache.getline(file, int(number)).strip())
        is_exact = hold is not None and depth == len(frames) - 1 and (hold.subject == "line" or hold.phase == "error")
        has_changed = not is_exact and _may_have_changed(source, file)
        code = None if has_changed else code
        shown = place.removeprefix(os.getcwd() + os.sep) if place else ""
        lines.append(
            styled(
                (f"{seq:>5} ", "dim"),
                "  " * depth,
                (_numbered(source.history.entry(seq), name), "bold"),
                (f"  {shown}  ", "dim"),
                ("saved since the program began", "yellow") if has_changed else highlight(code or "", "python"),
            )
        )
        data.append({"seq": seq, "name": name, "where": place, "source_line": code, "has_changed": has_changed})
    return Reply(lines, data)


def _is_here(source: Source, file: str) -> bool:
    return not source.reached_by and os.path.isfile(file)


def _may_have_changed(source: Source, file: str) -> bool:
    """A forked child runs the code that the first of its line loaded."""
    header = source.history.header
    if header is None or not _is_here(source, file):
        return file in (source.status.changed_sources or ())
    return os.stat(file).st_ctime > (birth_of(header.lineage[0]) if header.lineage else header.time)


def _numbered(entry: Entry | None, name: str) -> str:
    """A run is shown with the number that `switch` takes."""
    is_run = entry is not None and entry.kind == "run" and name == title(entry)
    return f"run {entry.run.number} {entry.name}" if is_run and entry and entry.run else name


def _moment(debugger: Debugger, word: str) -> tuple[Entry, int]:
    history = debugger.source.history
    seq = history.last_seq if word == "now" else whole_number(word, "a moment")
    entry = history.entry_at(seq)
    if entry is None or seq > history.last_seq:
        raise Refused(f"there is no moment {word}: this history runs from 1 to {history.last_seq}")
    return entry, seq


@command("look", "goto SEQ|now", complete=lambda *_: ["now"], needs=Need.HISTORY)
async def goto(debugger: Debugger, text: str) -> Reply:
    """Move the cursor, and with it every pane, to a moment."""
    if text == "now":
        debugger.return_to_now()
        return Reply.of("following the agent")
    entry, seq = _moment(debugger, text)
    debugger.source.outline.reveal(entry)
    debugger.look_at(entry, seq)
    return Reply([entry_line(debugger, entry, seq)], {"seq": entry.seq, "kind": entry.kind, "name": entry.name})


@command("look", "show [SEQ] [all]", complete=lambda *_: ["all"], needs=Need.HISTORY)
async def show(debugger: Debugger, text: str) -> Reply:
    """Print a call in full; a model call as a conversation, to which `all` adds schemas and the raw response."""
    source, seq = debugger.source, text.removesuffix("all").strip()
    entry = _moment(debugger, seq)[0] if seq else _require_entry(debugger)
    if entry.kind in ("run", "summary"):  # Their details tell of findings.
        await debugger.wait_for(Need.FINDINGS)
    lines = [line.whole() for line in details(source.history, entry, source.hold_at(entry), is_brief=seq == text)]
    return Reply(lines, Payload(source.history, entry).contents())


def _state_moment(debugger: Debugger, word: str) -> tuple[Run, int]:
    history = debugger.source.history
    labelled = [entry for entry in history.entries if entry.kind == "snapshot" and entry.name == word]
    entry, seq = (labelled[-1], labelled[-1].seq) if labelled and not word.isdecimal() else _moment(debugger, word)
    # Concurrent runs interleave, so a moment that is not an entry's own is read in the run being looked at.
    run = entry.run if word != "now" and seq in (entry.seq, entry.end_seq) else None
    run = run or next((each for each in history.runs if each.has_state_at(seq) and word != "now"), debugger.run)
    if run is None or not run.states:
        raise Refused(f"the run at {word} has no state")
    return run, seq


@command("look", "diff [A] [B]", needs=Need.HISTORY)
async def diff(debugger: Debugger, text: str) -> Reply:
    """Compare the state at two moments: numbers, snapshot labels or `now`. Alone, the change at the cursor."""
    history, words = debugger.source.history, text.split()
    if len(words) > 2:
        raise Refused("usage: diff [A] [B]")
    if words:
        first, second = (_state_moment(debugger, word) for word in [*words, "now"][:2])
        debugger.comparison = first, second
    else:
        run = debugger.run
        if run is None or not run.states:
            raise Refused("this run has no state")
        first, second = ((run, seq) for seq in debugger.change_in(run))
    old, new = history.state(*first), history.state(*second)
    lines = [line.whole() for line in diff_lines(old, new, tokens_between(first, second))] or [styled("no change")]
    heading = styled((f"state {first[1]} → {'now' if second[1] == NOW else second[1]}", "bold"))
    return Reply([heading, *lines], [change_data(change) for change in changes(old, new)])


@command("look", "help [COMMAND]", complete=lambda *_: COMMANDS, needs=Need.STATUS)
async def help_(debugger: Debugger, text: str) -> Reply:
    """List the commands, or explain one."""
    if text:
        found = lookup_command(text)
        facts = [f"  {name}: {value}" for name, value in (("short", found.alias), ("key", found.key)) if value]
        return Reply([styled((found.usage, "bold"), ("".join(facts), "dim")), styled("  ", found.summary)])
    lines = [
        styled((f"{group:<7}", "bold"), " ".join(each.name for each in COMMANDS.values() if each.group == group))
        for group in GROUPS
    ]
    data = [{"name": each.name, "usage": each.usage, "summary": each.summary} for each in COMMANDS.values()]
    return Reply([*lines, styled(("`help COMMAND` explains one.", "dim"))], data)
