"""Looking through the whole history: `find`, `filter`, `lineage` and `blame`."""

import contextlib
import dataclasses
import itertools
import json
import operator
import re
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from rich.text import Text

from agdbg.console.completers import paths
from agdbg.console.debugger import Debugger, Need
from agdbg.console.look import change_data, entry_line
from agdbg.console.records import follow_record, passages_in, record_named
from agdbg.console.registry import Reply, command
from agdbg.model import search
from agdbg.model.entries import Entry, StateRecord, seq_of
from agdbg.model.history import History
from agdbg.model.payloads import ENTRY_NAMES, Scope
from agdbg.sources.source import Source, let_the_screen_catch_up
from agdbg.text import units
from agdbg.text.changes import diff_lines, marked_change
from agdbg.text.names import agent_name
from agdbg.text.safe import styled
from agdbg.text.summaries import title
from agdbg.text.values import preview
from agent_hook.control.expressions import Expression
from agent_hook.control.undecidable import TooCostly, Undecidable
from agent_hook.errors import Refused
from agent_hook.protocol.changes import Change
from agent_hook.protocol.paths import format_path, parse_path
from agent_hook.protocol.values import ABSENT, untyped

T = TypeVar("T")
_SECONDS_IN_A_TURN = 0.02
_ID_AS_SHOWN = 8
_MOST_NAMED = 6


async def _gather(batches: Iterator[list[T]]) -> list[T]:
    """Collects a search's results, and lets the screen repaint on the way."""
    found: list[T] = []
    turn_began = time.perf_counter()
    for batch in batches:
        found += batch
        if time.perf_counter() - turn_began > _SECONDS_IN_A_TURN:
            await let_the_screen_catch_up()
            turn_began = time.perf_counter()
    return found


def _unquoted(text: str) -> str:
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(text), str) and value:
            return value
    return text


def _excerpt(value: object, text: str) -> Text:
    found = re.search(re.escape(text), value, re.IGNORECASE) if isinstance(value, str) else None
    if found is None:
        return styled(preview(value, 60))
    before, after = (
        found.string[max(0, found.start() - 24) : found.start()],
        found.string[found.end() : found.end() + 36],
    )
    return styled(
        ("…" * (found.start() > 24) + before, "dim"),
        (found[0], "bold yellow"),
        (after + "…" * (len(found.string) > found.end() + 36), "dim"),
    )


def _report(debugger: Debugger, sightings: list[search.Sighting], text: str, order: str = "seq") -> Reply:
    if not sightings:
        debugger.matches = []
        raise Refused(f"{text} is not in this history")
    sightings.sort(key=operator.attrgetter(order))
    sightings = search.without_echoes(sightings) if debugger.frontend.is_screen else sightings
    lines, data, debugger.matches = [], [], []
    for (seq, entry), group in itertools.groupby(sightings, lambda sighting: (sighting.seq, sighting.entry)):
        seen = list(group)
        places = [format_path(sighting.path) for sighting in seen]
        shown = ", ".join(places[:3]) + (f" +{len(places) - 3}" if len(places) > 3 else "")
        lines.append(
            styled(
                (f"{seq:>5} ", "dim"), (title(entry), "bold"), (f"  {shown}  ", "blue"), _excerpt(seen[0].value, text)
            )
        )
        data.append({"seq": seq, "kind": entry.kind, "name": entry.name, "paths": places})
        debugger.matches.append((entry, seq))
    debugger.matches = list(dict.fromkeys(debugger.matches))
    return Reply(lines, data)


def go_to_match(debugger: Debugger, direction: int) -> int:
    """Moves the cursor to the next or previous match, wrapping around. Returns its number."""
    if not debugger.matches:
        raise Refused("there are no matches; `find TEXT` makes some")
    ordered = list(enumerate(debugger.matches))[::direction]
    here = next((at for at, pair in enumerate(ordered) if pair[1] == (debugger.cursor, debugger.cursor_seq)), None)
    beyond = (pair for pair in ordered if (pair[1][1] - debugger.cursor_seq) * direction > 0)
    index, (entry, seq) = next(beyond, ordered[0]) if here is None else ordered[(here + 1) % len(ordered)]
    debugger.source.outline.reveal(entry)
    debugger.look_at(entry, seq)
    return index + 1


@command("look", "find TEXT")
async def find(debugger: Debugger, text: str) -> Reply:
    """List where TEXT appears in names, values, logs and the state, and go to the next place."""
    text = _unquoted(text)
    reply = _report(debugger, await _gather(search.find(debugger.source.history, text)), text)
    number = go_to_match(debugger, 1)
    keys = ". ] goes to the next, [ to the one before" if debugger.frontend.is_screen else ""
    entry, seq = debugger.matches[0]
    first = f"; the first is {seq} {title(entry)}" if number > 1 else ""
    reply.lines.append(styled((f"at match {number} of {len(debugger.matches)}{first}{keys}", "dim")))
    return reply


def _value_at(debugger: Debugger, text: str) -> str:
    """The text itself, unless it is a path to a value here."""
    if not re.match(r"(args|result|state)[.\[]", text):
        return _unquoted(text)
    value = untyped(Expression(text, ENTRY_NAMES).value(debugger.scope()))
    if isinstance(value, dict | list):
        raise Refused(f"{text} holds many values; name one of them")
    return search.spelling(value)


@command("look", "lineage VALUE", complete=paths(["args", "result", "state"]))
async def lineage(debugger: Debugger, text: str) -> Reply:
    """Show where a value, or the one at a path, came from and went. Also follows an agent-actions record by its id."""
    history, value = debugger.source.history, _value_at(debugger, text)
    passages = passages_in(history)
    # `8812` is more likely an order than the start of an id, so a short text is looked for as a value first.
    is_short = len(value) < _ID_AS_SHOWN
    sightings = await _gather(search.lineage(history, value)) if is_short else []
    if not sightings and (record := record_named(passages, value)):
        return follow_record(debugger, passages, record)
    sightings = sightings if is_short else await _gather(search.lineage(history, value))
    reply = _report(debugger, sightings, value, order="made_at")
    if debugger.frontend.is_screen:
        debugger.look_at(None)
        go_to_match(debugger, 1)
        reply.lines += [styled(("it first appears here; ] follows it", "dim")), reply.lines[0]]
    return reply


def _writer(history: History, record: StateRecord) -> str:
    run = record.writer.run
    if record.by_hand or run is None or record == run.states[0]:
        return "set by hand" if record.by_hand else "at the start"
    if record.writer.kind == "group":
        return agent_name(history, record.writer, 60)
    # The run's own code wrote it: in a state that it had entered, or with what a step returned.
    node = run.state_trail.node_at(record.seq) if record.writer.kind == "run" else None
    visit = history.entry(run.state_trail.last_visit(node, record.seq)) if node else None
    return title(record.writer) if visit is None else visit.name if visit.kind == "enter" else f"after {visit.name}"


def _candidates(history: History, record: StateRecord, change: Change) -> tuple[list[Entry], str]:
    """Where a change is not one call's for certain: the calls in question, and the word that joins them."""
    if steps := search.joint_writers(history, record, change):
        return steps, "or" if len(change.path) > 1 else "and"
    others = search.other_suspects(history, record.writer.run, record) if record.writer.run else []
    return ([record.writer, *others], "or") if others else ([], "")


@command("look", "blame PATH", complete=paths(["state"]), needs=Need.HISTORY)
async def blame(debugger: Debugger, text: str) -> Reply:
    """List the steps that wrote a path of this run's state."""
    path, run = parse_path(text), debugger.run
    path = path[1:] if path[0] == "state" else path
    writes = await _gather(search.blame(debugger.source.history, run, path)) if run else []
    if not writes:
        raise Refused(f"{format_path(('state', *path))} never had a value in this run")
    lines, data, is_certain = [], [], True
    for index, (record, change) in enumerate(writes):
        if run and (agent := search.prompting_agent(debugger.source.history, run, record)):
            record = dataclasses.replace(record, writer=agent)
            writes[index] = record, change
        candidates, word = _candidates(debugger.source.history, record, change)
        names = [f"{title(each)} ({each.seq})" for each in candidates[:_MOST_NAMED]]
        names += ["others"] * (len(candidates) > _MOST_NAMED)
        writer = f" {word} ".join(names) or _writer(debugger.source.history, record)
        is_certain &= word != "or"
        nested = isinstance(change.new, dict | list) and change.old is not ABSENT
        shown = next(diff_lines(change.old, change.new, width=80)).whole() if nested else marked_change(change, 100)
        lines.append(styled((f"{record.seq:>5} ", "dim"), (writer, "bold"), "  ", shown))
        who = {"call": None, "calls": [each.seq for each in candidates]} if candidates else {"call": record.writer.seq}
        data.append({"seq": record.seq, "writer": writer, **who, **change_data(change)})
    if not is_certain:
        lines.append(styled(("or: they ran side by side, and agdbg cannot tell which of them made that change", "dim")))
    names_a_call = any(record.writer.kind != "run" and not record.by_hand for record, _ in writes)
    if names_a_call and run and run.state_is not in ("published", "implied"):
        lines.append(styled(("a change by a thread or task that makes no call goes to the call then at work", "dim")))
    debugger.matches = [(record.writer, record.seq) for record, _ in writes]
    return Reply(lines, data)


def entry_test(source: Source, text: str, overruns: set[str]) -> Callable[[Entry], bool]:
    """`overruns` gets the reason whenever the expression costs too much to decide."""
    expression = Expression(text, ENTRY_NAMES)

    def keep(entry: Entry) -> bool:
        try:
            return expression.test(Scope(source.history, entry.run, entry, entry.seq, source.now))
        except TooCostly as error:
            overruns.add(str(error))
            return False
        except Undecidable:  # Such as `args.amount` of a call that has none.
            return False

    return keep


@command("look", "filter [EXPR]", complete=paths(ENTRY_NAMES))
async def filter_(debugger: Debugger, text: str) -> Reply:
    """Show only the entries for which EXPR is true, such as `status == "error"`. Alone, show all again."""
    source, overruns = debugger.source, set[str]()
    if not text:
        source.outline.set_filter(None)
        debugger.filter = debugger.coming_filter = None
        return Reply.of("showing everything")
    keep = entry_test(source, text, overruns)
    debugger.coming_filter = text
    debugger.notify()
    batches = search.accepted(source.history, keep)
    try:
        matching = await _gather(
            itertools.takewhile(lambda _: debugger.coming_filter == text and not overruns, batches)
        )
    finally:
        if is_wanted := debugger.coming_filter == text:
            debugger.coming_filter = None
    if not is_wanted:
        return Reply.of(f"gave up the filter {text}")
    source.outline.set_filter(None if overruns else keep, () if overruns else matching)
    debugger.filter = None if overruns else text
    if overruns:
        raise Refused(overruns.pop())
    matching.sort(key=seq_of)
    listed = [] if debugger.frontend.is_screen else matching
    lines = await _gather([entry_line(debugger, entry, width=160)] for entry in listed)
    count = styled((f"{units.plural(len(matching), 'row')} matched", "dim"))
    return Reply([*lines, count], [{"seq": entry.seq, "kind": entry.kind, "name": entry.name} for entry in matching])
