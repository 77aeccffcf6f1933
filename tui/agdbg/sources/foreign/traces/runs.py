"""Traces as runs: one for each trace, made of its agent, model and tool spans."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator

from agdbg.errors import BadInput
from agdbg.sources.foreign.traces import attributes as meaning
from agdbg.sources.foreign.traces.overlaps import calls_once
from agdbg.sources.foreign.traces.spans import Span, link
from agdbg.sources.foreign.writer import NOT_IN_THE_TRACE, Writer
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.events import End, Failure, Snapshot, Spent, Start
from agent_hook.protocol.values import ABSENT, is_object


def find_runs(spans: Iterable[Span]) -> list[Span]:
    runs, traces = [], link(spans)
    for roots, kept in zip(traces, calls_once(traces), strict=True):
        if kept:
            # A server's own span may well succeed around an agent that failed.
            last = max(kept, key=lambda span: span.end)
            failed = next((span.error for span in roots if span.error), None if last.kind == "tool" else last.error)
            start, end = min(span.start for span in (*roots, *kept)), max(span.end for span in (*roots, *kept))
            name = _name(kept[0]) if len(kept) == 1 else roots[0].name
            runs.append(Span("", "", "", name, start, end, kept[0].attributes, error=failed, children=kept, kind="run"))
    if not runs:
        raise BadInput("it holds spans, but no span has gen_ai.* or OpenInference attributes")
    return runs


def _name(span: Span) -> str:
    return safe_text(meaning.name_of(span.kind, span.attributes) or span.name)


def write_traces(name: str, runs: list[Span]) -> Iterator[tuple[bytes, float]]:
    writer = Writer(name, timed=all(map(_is_timed, runs)))
    for number, run in enumerate(runs, 1):
        _write_run(writer, run)
        yield writer.take(), number / len(runs)


def _is_timed(span: Span) -> bool:
    return span.start > 0 and all(map(_is_timed, span.children))


def _write_run(writer: Writer, run: Span) -> None:
    # In the order of time. A span's start is queued by its parent's, so a skewed clock cannot put it first.
    order = itertools.count()
    queue: list[tuple[float, int, int, Span, int | None]] = [(run.start, 1, next(order), run, None)]
    while queue:
        time, is_start, _, span, call = heapq.heappop(queue)
        if not is_start:
            if span.usage and span.kind != "model":  # An embedding, say, or an agent that runs elsewhere.
                writer.write(Spent(call=call, usage=span.usage), time)
            writer.write(_end(span, call), run.end if span is run else time)
            continue
        start = _start(span, call) if span is not run else _run_start(run)
        seq = writer.write(start, time)
        if start.kind == "model" and "messages" in start.args:
            writer.write(Snapshot(call=seq, state={"messages": start.args["messages"]}), time)
        for child in span.children:
            heapq.heappush(queue, (max(time, child.start), 1, next(order), child, seq))
        # At a tie, ends come before starts and inner ends before outer ones; but no end before its children's starts.
        last_start = max(child.start for child in span.children) if span.children else -1.0
        end = max(time, span.end) if span.end > last_start else math.nextafter(last_start, math.inf)
        heapq.heappush(queue, (math.inf if span is run else end, 0, -next(order), span, seq))


def _run_start(run: Span) -> Start:
    thread = meaning.first(run.attributes, "gen_ai.conversation.id", "session.id")
    return Start(kind="run", name=safe_text(run.name), thread_id=None if thread is None else safe_text(thread))


def _start(span: Span, parent: int | None) -> Start:
    kind = span.kind or "function"
    given = meaning.model_request(span.attributes) if kind == "model" else meaning.call_input(span.attributes)
    args = capture(given) if given is not ABSENT else NOT_IN_THE_TRACE if kind == "tool" else {}
    return Start(call=parent, kind=kind, name=_name(span), args=args if is_object(args) else {"input": args})


def _end(span: Span, call: int | None) -> End:
    kind = span.kind
    usage = span.usage if kind == "model" else None
    if span.is_open:
        return End(call=call, status="unfinished", usage=usage)
    if span.error is not None:
        name, message, traceback = map(safe_text, span.error)
        return End(
            call=call, status="error", error=Failure(type=name, message=message, traceback=traceback), usage=usage
        )
    given = (
        (meaning.model_reply if kind == "model" else meaning.call_output)(span.attributes) if kind != "run" else None
    )
    unknown = NOT_IN_THE_TRACE if kind in ("model", "tool") else None
    return End(call=call, result=unknown if given is ABSENT else capture(given), usage=usage)
