"""OTLP JSON, as a collector and Tempo write it."""

import base64
import contextlib
from collections.abc import Iterator

from agdbg.errors import BadInput
from agdbg.sources.foreign.traces.spans import Span, pick
from agdbg.text.values import preview
from agent_hook.protocol.values import Json

NAME = "OTLP"
_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_OTHER_SIGNALS = ("resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics")


def _resources(export: Json) -> Json:
    """Tempo's API and Jaeger's each put an object around the export."""
    inner = pick(export, "trace", "result")
    return pick(inner if isinstance(inner, dict) else export, *_RESOURCE_KEYS)


def recognises(export: Json) -> bool:
    return _resources(export) is not None


def read(exports: list[Json]) -> Iterator[Span]:
    for number, export in enumerate(exports, 1):
        if export and not recognises(export) and pick(export, *_OTHER_SIGNALS) is None:
            raise BadInput(f"document {number} is not OTLP like the others: {preview(export)}")
        try:
            for resource in _resources(export) or ():
                for scope in pick(resource, *_SCOPE_KEYS) or ():
                    name = (pick(scope, "scope", "instrumentationLibrary") or {}).get("name") or ""
                    yield from (_span(raw, str(name)) for raw in scope.get("spans") or ())
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise BadInput(f"document {number} has a malformed span: {type(error).__name__}: {error}") from None


def _id(text: str | None) -> str:
    """Ids come as hex or as base64."""
    if text and text.endswith("="):
        with contextlib.suppress(ValueError):
            return base64.b64decode(text).hex()
    return (text or "").lower()


def _span(raw: dict[str, Json], scope: str) -> Span:
    trace, own, parent = (
        _id(pick(raw, *keys))
        for keys in (("traceId", "trace_id"), ("spanId", "span_id"), ("parentSpanId", "parent_span_id"))
    )
    start, end = (
        float(pick(raw, f"{edge}TimeUnixNano", f"{edge}_time_unix_nano") or 0) / 1e9 for edge in ("start", "end")
    )
    span = Span(trace, own, parent, str(raw.get("name", "")), start, end, attributes_of(raw), scope)
    status = raw.get("status") or {}
    events = [(each.get("name"), attributes_of(each)) for each in raw.get("events") or ()]
    return span.with_outcome(status.get("code") in (2, "STATUS_CODE_ERROR", "ERROR"), status.get("message"), events)


def attributes_of(holder: Json) -> dict[str, Json]:
    given = holder.get("attributes")
    return dict(given) if isinstance(given, dict) else _pairs(given)


def _pairs(pairs: Json) -> dict[str, Json]:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(wrapped: dict[str, Json]) -> Json:
    if not wrapped:
        return None
    kind, value = next(iter(wrapped.items()))
    if kind.startswith("array"):
        return [_value(item) for item in value.get("values", ())]
    if kind.startswith("kvlist"):
        return _pairs(value.get("values"))
    return int(value) if kind.startswith("int") else value
