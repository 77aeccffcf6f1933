"""A span, whichever format it came in, and the trees that spans form."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from agdbg.errors import BadInput
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json


@dataclass(eq=False)
class Span:
    trace_id: str
    id: str
    parent_id: str
    name: str
    start: float
    end: float
    """0 for one that has not ended."""
    attributes: dict[str, Json]
    scope: str = ""
    """The instrumentation that wrote it."""
    error: tuple[str, str, str] | None = None
    """Its type, message and traceback."""
    children: list["Span"] = field(default_factory=list)
    is_open: bool = False
    kind: str | None = None
    usage: Usage | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.start + self.end):
            raise ValueError(f"the span {self.name} lasts from {self.start} to {self.end}")
        self.is_open, self.end = self.start > 0 and not self.end, max(self.start, self.end)

    def with_outcome(self, has_failed: bool, description: Json, events: list[tuple[Json, dict[str, Json]]]) -> "Span":
        """`events` are their names and attributes."""
        for name, attributes in events:
            if name == "gen_ai.client.inference.operation.details":
                self.attributes = attributes | self.attributes
        if has_failed or "error.type" in self.attributes:
            raised = [attributes for name, attributes in events if name == "exception"]
            details = self.attributes | (raised[-1] if raised else {})
            self.error = (
                str(pick(details, "exception.type", "error.type") or "Error"),
                str(details.get("exception.message") or description or ""),
                str(details.get("exception.stacktrace") or ""),
            )
        return self


def pick(value: dict[str, Json], *keys: str) -> Json:
    return next((value[key] for key in keys if value.get(key) is not None), None)


def link(spans: Iterable[Span]) -> list[list[Span]]:
    """The root spans of each trace, in the order in which the traces first appear. A repeated span counts once."""
    traces: dict[str, dict[str, Span]] = {}
    for span in spans:
        trace = traces.setdefault(span.trace_id, {})
        trace[span.id or str(len(trace))] = span
    return [_roots(trace) for trace in traces.values()]


def _roots(spans: dict[str, Span]) -> list[Span]:
    roots: list[Span] = []
    for span in sorted(spans.values(), key=lambda span: span.start):
        (spans[span.parent_id].children if span.parent_id in spans else roots).append(span)
    if len(with_descendants(roots)) < len(spans):
        raise BadInput("some spans are their own ancestors")
    return roots


def with_descendants(spans: list[Span]) -> list[Span]:
    """Each comes before its children."""
    reached = list(spans)
    for span in reached:
        reached += span.children
    return reached
