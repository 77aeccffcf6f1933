"""Spans with plain attributes, as the Python SDK's `to_json` and `ConsoleSpanExporter` write them, and like dumps."""

from collections.abc import Iterator

from agdbg.errors import BadInput
from agdbg.sources.foreign.traces.otlp import attributes_of
from agdbg.sources.foreign.traces.spans import Span, pick
from agdbg.sources.foreign.transcripts.turns import seconds
from agdbg.text.values import preview
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import ABSENT, Json

NAME = "spans of the OpenTelemetry SDK"
_SCOPE_PATHS = (("scope", "name"), ("instrumentation_scope", "name"))
_STATUS_PATHS = (("status", "status_code"), ("status", "code"), ("status_code",), ("status",))
_DESCRIPTION_PATHS = (("status", "description"), ("status", "message"), ("status_message",))


def _spans(document: Json) -> list[Json]:
    return document["spans"] if isinstance(document.get("spans"), list) else [document]


def _is_span(raw: Json) -> bool:
    has_id = any(lookup(raw, path) is not ABSENT for path in (("context", "span_id"), ("span_id",)))
    return has_id and "start_time" in raw


def recognises(document: Json) -> bool:
    return any(map(_is_span, _spans(document)[:1]))


def read(documents: list[Json]) -> Iterator[Span]:
    for number, raw in enumerate((raw for document in documents for raw in _spans(document)), 1):
        if _is_span(raw):
            yield _span(raw)
        elif "resource_metrics" not in raw and "severity_number" not in raw:  # The console's other exporters.
            raise BadInput(f"record {number} is not a span like the others: {preview(raw)}")


def _span(raw: Json) -> Span:
    context = raw.get("context") or raw
    parent = pick(raw, "parent_id", "parent_span_id") or (raw.get("parent") or {}).get("span_id")
    trace, own, parent = map(_id, (context.get("trace_id"), context["span_id"], parent))
    start, end, scope = _time(raw["start_time"]), _time(raw.get("end_time")), first_text(raw, _SCOPE_PATHS)
    span = Span(trace, own, parent, str(raw.get("name", "")), start, end, attributes_of(raw), scope or "")
    events = [
        (pick(each, "name", "event_name"), attributes_of(each)) for each in pick(raw, "events", "span_events") or ()
    ]
    has_failed = (first_text(raw, _STATUS_PATHS) or "").upper().endswith("ERROR")
    return span.with_outcome(has_failed, first_text(raw, _DESCRIPTION_PATHS), events)


def _id(given: Json) -> str:
    return (f"{int(given):x}" if isinstance(given, int | float) else given or "").lower().removeprefix("0x").lstrip("0")


def _time(given: Json) -> float:
    """In ISO 8601, or in nanoseconds."""
    return seconds(given) if isinstance(given, str) and not given.isdecimal() else float(given or 0) / 1e9
