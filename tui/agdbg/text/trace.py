"""The indented enter/exit/fail trace that `agdbg log` prints."""

import functools
from collections.abc import Iterator

from rich.text import Text

from agdbg.model.agents import is_group, namesakes, overlap
from agdbg.model.branches import in_one_conversation, last_change
from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.text import units
from agdbg.text.changes import diff_lines
from agdbg.text.names import input_label
from agdbg.text.safe import styled
from agdbg.text.summaries import hold_text, summary
from agdbg.text.timing import has_duration
from agdbg.text.values import preview, preview_arguments
from agent_hook.protocol import events
from agent_hook.protocol.values import ABSENT

_WIDTH = 200
_TAG_WIDTH = 24


def _whose(history: History, entry: Entry) -> str:
    """The lines of agents that run side by side are interleaved, so each says which one it belongs to."""
    for each in entry.lineage():
        others = namesakes(history, each) if each.parent is not None and is_group(each) else []
        if beside := sum(overlap(other, each) for other in others):
            return _tag(history, each, beside)
    return ""


@functools.lru_cache(maxsize=256)
def _tag(history: History, group: Entry, beside: int) -> str:
    return f" [{group.seq} {input_label(history, group, _TAG_WIDTH)}".rstrip() + "]"


def trace_lines(history: History, event: events.Event, entry: Entry | None, *, diffs: bool) -> Iterator[Text]:
    if isinstance(event, events.Tested):
        said = f"  {event.message[:_WIDTH]}" * bool(event.message)
        style = "red" if event.outcome == "failed" else ""
        yield styled((f"{event.seq:>5} ", "dim"), ("test  ", "magenta"), (f"{event.test} {event.outcome}{said}", style))
    if entry is None:
        return

    def line(depth: int, *pieces: str | Text | tuple[str, str]) -> Text:
        return styled((f"{event.seq:>5} ", "dim"), "  " * depth, *pieces)

    payload, name = Payload(history, entry), styled(f"{entry.kind} {entry.name}")
    if isinstance(event, events.Start | events.End):
        name += styled((_whose(history, entry), "green"))
    match event:
        case events.Start():
            shown = f"({preview_arguments(payload.args, _WIDTH)})" if entry.kind in ("tool", "function") else ""
            group = f"  {entry.run.group}" if entry.kind == "run" and entry.run and entry.run.group else ""
            yield line(entry.depth, ("enter ", "blue"), name, shown, (group, "dim"))
        case events.End():
            facts = f"  {units.duration(entry.seconds)}" * has_duration(history, entry) + (
                f"  {entry.tokens} tok" if entry.tokens else ""
            )
            if event.status == "unfinished":
                yield line(entry.depth, ("open  ", "yellow"), name, ("  its outcome is not known", "dim"))
            elif event.error is not None:
                word = "fail" if event.status == "error" else event.status
                problem = f"  {event.error.type}: {event.error.message[:_WIDTH]}"
                yield line(entry.depth, (f"{word:<5} ", "red"), name, (problem, "red"), (facts, "dim"))
            else:
                result = "" if payload.result in (None, ABSENT) else f" → {preview(payload.result, _WIDTH)}"
                yield line(entry.depth, ("exit  ", "green"), name, result, (facts, "dim"))
        case events.Held():
            reason = f" ({event.hold.reason})" if event.hold.reason else ""
            depth = entry.depth + (entry.kind != "idle")
            yield line(depth, (f"{event.hold.kind:<5} ", "yellow"), hold_text(event.hold), (reason, "dim"))
        case events.Released():
            answer = summary(history, entry, _WIDTH) if entry.kind == "idle" else event.how
            yield line(entry.depth + (entry.kind != "idle"), ("go on ", "yellow"), answer)
        case _ if entry.seq == event.seq:
            word = {
                "enter": "state",
                "refusal": "deny",
                "intervention": "user",
                "snapshot": "mark",
                "divergence": "split",
                "finding": "found",
                "summary": "total",
            }.get(entry.kind, entry.kind)
            yield line(entry.depth, (f"{word:<5} ", "magenta"), summary(history, entry, _WIDTH))
    if diffs and isinstance(event, events.Snapshot) and entry.run is not None:
        before, after = in_one_conversation(history, entry.run, *last_change(entry.run, event.seq))
        for change in diff_lines(history.state(entry.run, before), history.state(entry.run, after)):
            yield line(entry.depth + 1, change.whole())
