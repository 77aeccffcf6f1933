"""OTLP traces as runs: one for each trace, made of its agent, model and tool spans."""

import heapq
import itertools
import math
from collections.abc import Iterator

from agdbg.errors import BadInput
from agdbg.sources.foreign import attributes as meaning
from agdbg.sources.foreign.spans import Span, read_traces
from agdbg.sources.foreign.writer import Writer
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.events import End, Failure, Snapshot, Spent, Start
from agent_hook.protocol.values import ABSENT, Json, is_object, placeholder

_NOT_IN_THE_TRACE = placeholder("opaque", "not in the trace")


def find_runs(documents: list[Json]) -> list[Span]:
    runs = []
    for roots in read_traces(documents):
        kept = sorted((span for root in roots for span in _relevant(root)), key=lambda span: span.start)
        if kept:
            failed = next((span.error for span in roots if span.error), None)
            start, end = min(span.start for span in (*roots, *kept)), max(span.end for span in (*roots, *kept))
            name = _name(kept[0]) if len(kept) == 1 else roots[0].name
            runs.append(Span("", "", name, start, end, kept[0].attributes, failed, kept))
    if not runs:
        raise BadInput("it is OTLP, but no span has gen_ai.* or OpenInference attributes")
    return runs


def _relevant(span: Span) -> list[Span]:
    """The span without the plumbing below it; for plumbing itself, the spans that matter inside."""
    span.children = sorted((kept for child in span.children for kept in _relevant(child)), key=lambda each: each.start)
    kind = meaning.kind_of(span.attributes)
    inner = [child for child in span.children if meaning.kind_of(child.attributes) == "model"]
    if kind == "model" and inner:  # A framework and the client below it each report the same request.
        if len(inner) == 1:
            inner[0].attributes = span.attributes | inner[0].attributes
        return span.children
    return span.children if kind is None else [span]


def _name(span: Span) -> str:
    return safe_text(meaning.name_of(meaning.kind_of(span.attributes) or "", span.attributes) or span.name)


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
            if (
                meaning.kind_of(span.attributes) == "function"
                and span is not run
                and (usage := meaning.usage_of(span.attributes))
            ):
                writer.write(Spent(call=call, usage=usage), time)  # An embedding, say.
            writer.write(_end(span, call, is_run=span is run), run.end if span is run else time)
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
    kind = meaning.kind_of(span.attributes) or "function"
    given = meaning.model_request(span.attributes) if kind == "model" else meaning.call_input(span.attributes)
    args = capture(given) if given is not ABSENT else _NOT_IN_THE_TRACE if kind == "tool" else {}
    return Start(call=parent, kind=kind, name=_name(span), args=args if is_object(args) else {"input": args})


def _end(span: Span, call: int | None, *, is_run: bool) -> End:
    kind = "run" if is_run else meaning.kind_of(span.attributes)
    usage = meaning.usage_of(span.attributes) if kind == "model" else None
    if span.is_open:
        return End(call=call, status="unfinished")
    if span.error is not None:
        name, message, traceback = map(safe_text, span.error)
        return End(
            call=call, status="error", error=Failure(type=name, message=message, traceback=traceback), usage=usage
        )
    given = (meaning.model_reply if kind == "model" else meaning.call_output)(span.attributes) if not is_run else None
    unknown = _NOT_IN_THE_TRACE if kind in ("model", "tool") else None
    return End(call=call, result=unknown if given is ABSENT else capture(given), usage=usage)
