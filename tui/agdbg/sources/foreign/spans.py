"""Reads OTLP JSON into trees of spans."""

import base64
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from agdbg.errors import BadInput
from agdbg.text.values import preview
from agent_hook.protocol.values import Json

_RESOURCE_KEYS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_KEYS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")


@dataclass(eq=False)
class Span:
    id: str
    parent_id: str
    name: str
    start: float
    end: float
    attributes: dict[str, Json]
    error: tuple[str, str, str] | None
    """Its type, message and traceback."""
    children: list["Span"] = field(default_factory=list)
    is_open: bool = False


def _pick(value: dict[str, Json], *keys: str) -> Json:
    return next((value[key] for key in keys if value.get(key) is not None), None)


def _exports(documents: list[Json]) -> list[Json]:
    flat = [each for document in documents for each in (document if isinstance(document, list) else [document])]
    return [each["trace"] if isinstance(each, dict) and isinstance(each.get("trace"), dict) else each for each in flat]


def is_otlp(documents: list[Json]) -> bool:
    return any(isinstance(each, dict) and _pick(each, *_RESOURCE_KEYS) is not None for each in _exports(documents))


def read_traces(documents: list[Json]) -> list[list[Span]]:
    """The root spans of each trace, in the order in which the traces first appear."""
    traces: dict[str, dict[str, Span]] = {}
    for number, export in enumerate(_exports(documents), 1):
        if not isinstance(export, dict) or (export and _pick(export, *_RESOURCE_KEYS) is None):
            raise BadInput(f"document {number} is not OTLP like the others: {preview(export)}")
        try:
            for raw in _raw_spans(export):
                spans, span = traces.setdefault(_id(_pick(raw, "traceId", "trace_id")), {}), _span(raw)
                spans[span.id or str(len(spans))] = span
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise BadInput(f"document {number} has a malformed span: {type(error).__name__}: {error}") from None
    return [_link(spans) for spans in traces.values()]


def _raw_spans(export: dict[str, Json]) -> Iterator[Json]:
    for resource in _pick(export, *_RESOURCE_KEYS) or ():
        for scope in _pick(resource, *_SCOPE_KEYS) or ():
            yield from scope.get("spans") or ()


def _link(spans: dict[str, Span]) -> list[Span]:
    roots: list[Span] = []
    for span in sorted(spans.values(), key=lambda span: span.start):
        (spans[span.parent_id].children if span.parent_id in spans else roots).append(span)
    reached = list(roots)
    for span in reached:
        reached += span.children
    if len(reached) < len(spans):
        raise BadInput("some spans are their own ancestors")
    return roots


def _id(text: str | None) -> str:
    """Ids come as hex or as base64."""
    if text and text.endswith("="):
        with contextlib.suppress(ValueError):
            return base64.b64decode(text).hex()
    return (text or "").lower()


def _span(raw: dict[str, Json]) -> Span:
    attributes, status = _attributes(raw.get("attributes")), raw.get("status") or {}
    error = None
    if status.get("code") in (2, "STATUS_CODE_ERROR", "ERROR") or "error.type" in attributes:
        raised = [
            _attributes(each.get("attributes")) for each in raw.get("events") or () if each.get("name") == "exception"
        ]
        details = attributes | (raised[-1] if raised else {})
        error = (
            str(_pick(details, "exception.type", "error.type") or "Error"),
            str(details.get("exception.message") or status.get("message") or ""),
            str(details.get("exception.stacktrace") or ""),
        )
    start, end = (
        float(_pick(raw, f"{edge}TimeUnixNano", f"{edge}_time_unix_nano") or 0) / 1e9 for edge in ("start", "end")
    )
    ids = _id(_pick(raw, "spanId", "span_id")), _id(_pick(raw, "parentSpanId", "parent_span_id"))
    return Span(
        *ids, str(raw.get("name", "")), start, max(start, end), attributes, error, is_open=start > 0 and not end
    )


def _attributes(pairs: Json) -> dict[str, Json]:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(wrapped: dict[str, Json]) -> Json:
    if not wrapped:
        return None
    kind, value = next(iter(wrapped.items()))
    if kind.startswith("array"):
        return [_value(item) for item in value.get("values", ())]
    if kind.startswith("kvlist"):
        return _attributes(value.get("values"))
    return int(value) if kind.startswith("int") else value
