"""The object of `agdbg run FILE.py:OBJECT`: starting it, and listing, loading and forking its saved threads."""

import json
import re
from typing import Any

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command, split_word
from agdbg.console.reload import agrees_to_old_code
from agdbg.model.entries import Entry
from agdbg.sources.source import Source
from agdbg.text.safe import styled
from agdbg.text.schemas import example, signature
from agdbg.text.summaries import hold_lines
from agent_hook.errors import Refused
from agent_hook.protocol.commands import (
    Ack,
    DescribeInput,
    Entered,
    ForkThread,
    Imported,
    ListThreads,
    LoadThread,
    StartRun,
)
from agent_hook.protocol.starting import imported_by
from agent_hook.protocol.values import Json, is_whole

_STYLES = {"waiting": "bold cyan", "failed": "red", "unfinished": "yellow", "running": "green", "foreign": "dim"}
_LONGEST_DETAIL = 120


def _imported(source: Source | None) -> Imported:
    imported = source.status.imported if source is not None and source.is_live else None
    return imported or Imported(name="")


def _can_start(debugger: Debugger) -> bool:
    return _imported(debugger.current).is_ready and not _imported(debugger.current).under_way


def _has_threads(debugger: Debugger) -> bool:
    return _can_start(debugger) and _imported(debugger.current).has_threads


async def _ready(debugger: Debugger) -> Source:
    """Waits for the import."""
    source = debugger.source
    if source.history.header and imported_by(source.history.header.argv):
        await debugger.until(lambda: source.is_over or _imported(source).is_ready or source.status.holds)
    return source


def _take_context(text: str) -> tuple[Entered, str]:
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except ValueError as error:
        raise Refused(f"--context takes JSON: {error}") from None
    return Entered(text[:end]), text[end:].strip()


def _options(text: str, known: tuple[str, ...]) -> tuple[dict[str, Any], str]:
    """They come first, and the rest is the user's own text."""
    options: dict[str, Any] = {}
    while re.match(r"--[a-z]", text):
        word, text = split_word(text)
        if word not in known:
            raise Refused(f"there is no option {word} (there are: {', '.join(known)}); put such text in double quotes")
        if word == "--new":
            options["is_new"] = True
        elif word == "--context":
            options["context"], text = _take_context(text)
        else:
            options["thread"], text = split_word(text)
    if options.get("thread") == "" or {"thread", "is_new"} <= options.keys():
        raise Refused("--thread takes a thread's id, and does not go with --new")
    return options, text


def _form(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


async def _ask_for_context(debugger: Debugger, schema: Json, options: dict[str, Any]) -> bool:
    """False if the user gave up."""

    async def take(text: str) -> None:
        options["context"] = _take_context(text.strip())[0]

    if schema is None or "context" in options or not debugger.frontend.is_screen:
        return True
    return await debugger.frontend.edit_json(f"context {signature(schema)}", _form(example(schema)), take)


async def _follow_new_run(debugger: Debugger, source: Source, known: int) -> None:
    """Otherwise an older run's interrupt would stay selected, and `send` would answer that."""
    debugger.pinned_run = None
    debugger.released(None)
    await debugger.until(lambda: source.history.runs[known:] or not _imported(source).under_way)
    if (new := source.history.runs[known:]) and any(hold.run != new[0].entry.seq for hold in source.status.holds):
        debugger.pin(source, new[0])


@command("answer", "start [TEXT|JSON]", key="S", applies=_can_start, asks=True, needs=Need.HISTORY)
async def start(debugger: Debugger, text: str) -> Reply:
    """Run the imported object; alone, from a form. It is the next turn of the last thread, if that has finished.

    `--new`, `--thread ID` and `--context JSON` go first.
    """
    options, text = _options(text, ("--new", "--thread", "--context"))
    source, acks = await _ready(debugger), list[Ack]()
    if not await agrees_to_old_code(debugger, "start"):
        return Reply.of("nothing was started")
    known = len(source.history.runs)

    async def deliver(given: str) -> None:
        acks.append(await source.request(StartRun(Entered(given), **options)))

    described = (await source.request(DescribeInput())).data
    schema = described["schema"]
    if not await _ask_for_context(debugger, described["context"], options):
        return Reply.of("nothing was started")
    if text or not schema["properties"]:
        await deliver(text or "{}")
    elif not debugger.frontend.is_screen:
        try:
            await deliver("{}")
        except Refused as refusal:
            raise Refused(f"{refusal}. For example: start {json.dumps(example(schema))}") from None
    else:
        thread = options.get("thread") or (None if options.get("is_new") else described["thread"])
        form = described["last"] if isinstance(described["last"], dict) and is_whole(described["last"]) else {}
        form = form or example(schema)
        if thread and "next_turn" in schema:
            form = {key: example(schema)[key] for key in schema["next_turn"]}
        title = (
            f"the next turn of thread {thread} (`start --new` begins another)"
            if thread
            else f"start {signature(schema)}"
        )
        if not await debugger.frontend.edit_json(title, _form(form), deliver):
            return Reply.of("nothing was started")
    await _follow_new_run(debugger, source, known)
    return Reply.of_ack(acks[-1])


def _cut(detail: str) -> str:
    line = " ".join(detail.split())
    return line if len(line) <= _LONGEST_DETAIL else f"{line[:_LONGEST_DETAIL]}…"


@command(
    "look", "threads [all|waiting]", applies=_has_threads, complete=lambda *_: ["all", "waiting"], needs=Need.HISTORY
)
async def threads(debugger: Debugger, text: str) -> Reply:
    """List the imported graph's saved threads, the latest first, and say which are waiting."""
    if text not in ("", "all", "waiting"):
        raise Refused("threads takes nothing, `all` or `waiting`")
    listed = (await (await _ready(debugger)).request(ListThreads(text))).data
    rows, width = listed["threads"], max((len(row["id"]) for row in listed["threads"]), default=0)
    lines = [
        styled(
            (row["id"].ljust(min(width, 40)), "bold"),
            (f"  {row['status']:10}", _STYLES.get(row["status"], "")),
            (f"  {row['saved']}", "dim"),
            f"  {_cut(row['detail'])}".rstrip(),
        )
        for row in rows
    ]
    if listed["older"]:
        lines.append(styled((f"and {listed['older']} older: `threads all`, or `threads waiting`", "dim")))
    nothing = f"no thread is {'waiting' if text == 'waiting' else 'saved'} in {listed['place']}"
    return Reply(lines or [styled(nothing)], rows)


@command("answer", "load [THREAD]", key="O", applies=_has_threads, asks=True, needs=Need.HISTORY)
async def load(debugger: Debugger, text: str) -> Reply:
    """Bring a saved thread's history into the timeline, and its interrupts into the inbox. Alone, it offers a list.

    `--context JSON` goes first.
    """
    options, text = _options(text, ("--context",))
    source = await _ready(debugger)
    if not text:
        listed = (await source.request(ListThreads())).data
        if not (rows := listed["threads"]):
            raise Refused(f"no thread is saved in {listed['place']}")
        choices = [(row["id"], f"{row['status']}  {row['saved']}  {_cut(row['detail'])}") for row in rows]
        if (chosen := await debugger.frontend.choose("Load", f"The threads in {listed['place']}", choices)) is None:
            return Reply.of("nothing was loaded")
        text = rows[chosen]["id"]
    if not await _ask_for_context(debugger, (await source.request(DescribeInput())).data["context"], options):
        return Reply.of("nothing was loaded")
    known = len(source.history.runs)
    ack = await source.request(LoadThread(text, **options))
    await _follow_new_run(debugger, source, known)
    reply = Reply.of_ack(ack)
    reply.lines.append(styled(("its times are those of the loading; each step's `saved` says when it ran", "dim")))
    for hold in () if debugger.frontend.is_screen else source.status.holds:  # The screen announces them by itself.
        reply.lines += hold_lines(hold) if hold.run == ack.data["run"] else []
    return reply


def saved_step(source: Source, seq: int) -> Entry | None:
    """The graph's own step around that moment, if it is in a thread from before this process."""
    entry = source.history.entry_at(seq)
    lineage = list(entry.lineage()) if entry else []
    run = lineage[-1].run if lineage else None
    if run is None or not run.by_hand or run.thread_id is None:
        return None
    if len(lineage) < 2 or lineage[-2].kind != "step":
        raise Refused("a saved thread is forked at one of its steps")
    if not source.is_live:
        raise Refused("that step is from a saved thread: `agdbg run` the graph, `load` the thread, and fork there")
    return lineage[-2]


async def fork_saved_thread(debugger: Debugger, step: Entry) -> Reply:
    source, known = debugger.source, len(debugger.source.history.runs)
    ack = await source.request(ForkThread(step.seq))
    await _follow_new_run(debugger, source, known)
    return Reply.of_ack(ack)
