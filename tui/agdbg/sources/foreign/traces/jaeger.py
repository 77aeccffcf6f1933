"""Traces as Jaeger's UI downloads them and its query API returns them."""

from collections.abc import Iterator

from agdbg.sources.foreign.traces.spans import Span, pick
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json

NAME = "a Jaeger trace"


def _traces(document: Json) -> list[Json]:
    return document["data"] if isinstance(document.get("data"), list) else [document]


def recognises(document: Json) -> bool:
    return any(lookup(trace, ("spans", 0, "spanID")) is not ABSENT for trace in _traces(document))


def read(documents: list[Json]) -> Iterator[Span]:
    return (_span(raw) for document in documents for trace in _traces(document) for raw in trace["spans"])


def _span(raw: Json) -> Span:
    tags, trace = _tags(raw.get("tags")), str(raw["traceID"])
    references = [each for each in raw.get("references") or () if each.get("traceID", trace) == trace]
    parents = [each["spanID"] for each in sorted(references, key=lambda each: each.get("refType") != "CHILD_OF")]
    parent = parents[0] if parents else raw.get("parentSpanID") or ""
    start, length = float(raw["startTime"]), float(raw["duration"])
    scope = str(pick(tags, "otel.scope.name", "otel.library.name") or "")
    name = str(raw.get("operationName", ""))
    span = Span(trace, str(raw["spanID"]), str(parent), name, start / 1e6, (start + length) / 1e6, tags, scope)
    logs = [_tags(each.get("fields")) for each in raw.get("logs") or ()]
    has_failed = tags.get("otel.status_code") == "ERROR" or tags.get("error") in (True, "true")
    return span.with_outcome(has_failed, tags.get("otel.status_description"), [(log.get("event"), log) for log in logs])


def _tags(tags: Json) -> dict[str, Json]:
    return {str(tag["key"]): tag.get("value") for tag in tags or ()}
