"""A framework, its client and an agent around both may each report the same request. It counts once.

A model span directly inside another is the same request. So is one from another instrumentation that lies inside it in
time, with the same response id or token counts. Where one has neither, it must name the same model and cover nine
tenths of the time. Tools are matched by call id, or by name and time. The tokens on an agent's span count only if no
span inside it has any.
"""

import bisect
import itertools
import re

from agdbg.sources.foreign.traces import attributes as meaning
from agdbg.sources.foreign.traces.spans import Span, with_descendants

_ITEM = re.compile(r"\.\d+\..*")
_NEARLY_ALL = 0.9
_CLOCK_SLACK = 0.002
_SPANS_COMPARED = 64


def calls_once(traces: list[list[Span]]) -> list[list[Span]]:
    """For the roots of each trace, the outermost spans that matter, without plumbing and without repeats."""
    kept = [_by_start([span for root in roots for span in _relevant(root)]) for roots in traces]
    everything = with_descendants([span for spans in kept for span in spans])
    twins = _twins([span for span in everything if span.kind in ("model", "tool")])
    kept = [_without(spans, twins) for spans in kept]
    _count_usage_once(with_descendants([span for spans in kept for span in spans]))
    return kept


def _by_start(spans: list[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: span.start)


def _relevant(span: Span) -> list[Span]:
    """The span without the plumbing below it; for plumbing itself, the spans that matter inside."""
    children = span.children = _by_start([kept for child in span.children for kept in _relevant(child)])
    span.kind, span.usage = meaning.kind_of(span.attributes, is_leaf=not children), meaning.usage_of(span.attributes)
    inner = [child for child in children if child.kind == span.kind and _is_part_of(child, span)]
    if len(inner) == 1:
        _merge(inner[0], span, inner[0])
        return children
    if span.kind == "model" and inner:  # Several attempts, or a whole loop.
        if span.usage is None or any(child.usage for child in inner):
            return children
        span.kind = "step"
    elif span.kind == "model" and (tools := [child for child in children if child.kind == "tool"]):
        # ADK keeps a model's span open while the tools that it asked for are running.
        span.end, span.children = max(span.start, min(span.end, tools[0].start)), []
        return [span, *children]
    return children if span.kind is None else [span]


def _is_part_of(child: Span, span: Span) -> bool:
    """A tool may well call another."""
    return span.kind == "model" or (span.kind == "tool" and _name(child) == _name(span) and _differ(child, span))


def _name(span: Span) -> str:
    return str(meaning.name_of(span.kind, span.attributes) or span.name)


def _differ(left: Span, right: Span) -> bool:
    """Whether two instrumentations wrote them, since one does not report a call twice."""
    return left.scope != right.scope if left.scope and right.scope else left.name != right.name


def _merge(kept: Span, outer: Span, inner: Span) -> None:
    """The inner span is nearer to what was sent. A flattened list comes whole from one of the two."""
    lists = {_ITEM.sub("", key) for key in inner.attributes}
    more = {key: value for key, value in outer.attributes.items() if _ITEM.sub("", key) not in lists}
    kept.attributes, kept.error = more | inner.attributes, inner.error or outer.error
    kept.usage = meaning.usage_of(kept.attributes)


def _twins(calls: list[Span]) -> set[Span]:
    """Those that lie inside another report of the same call in time, though not in the tree or even the trace."""
    twins: set[Span] = set()
    going_on: list[list[Span]] = []
    for span in sorted(calls, key=lambda span: (span.start, -span.end)):
        going_on = [reports for reports in going_on[-_SPANS_COMPARED:] if reports[0].end > span.start]
        same = next((each for each in going_on if all(_is_same_call(other, span) for other in each)), None)
        if same is None:
            going_on.append([span])
        else:
            _merge(same[0], same[0], span)
            same.append(span)
            twins.add(span)
    return twins


def _is_same_call(outer: Span, inner: Span) -> bool:
    is_same_reporter = (outer.scope, outer.name) == (inner.scope, inner.name)
    if outer.kind != inner.kind or inner.end > outer.end + _CLOCK_SLACK or is_same_reporter:
        return False
    names = sorted((_name(outer), _name(inner)), key=len)
    ids = [meaning.call_id(outer.kind, span.attributes) for span in (outer, inner)]
    if all(ids):
        return bool(ids[0] == ids[1])
    if outer.kind == "model" and outer.usage and inner.usage:
        return (outer.usage.input_tokens, outer.usage.tokens) == (inner.usage.input_tokens, inner.usage.tokens)
    is_as_long = inner.end - inner.start >= _NEARLY_ALL * (outer.end - outer.start)
    is_named_alike = names[0] in names[1] if outer.kind == "model" else names[0] == names[1]
    return is_as_long and is_named_alike and outer.trace_id == inner.trace_id and _differ(outer, inner)


def _without(spans: list[Span], twins: set[Span]) -> list[Span]:
    for span in spans:
        span.children = _without(span.children, twins)
    return _by_start([kept for span in spans for kept in (span.children if span in twins else [span])])


def _count_usage_once(spans: list[Span]) -> None:
    """An agent's own figures count only where they are not the sum of others. `spans` has parents first."""
    models = _by_start([span for span in spans if span.kind == "model" and span.usage])
    starts = [span.start for span in models]
    sums = [0, *itertools.accumulate((span.usage and span.usage.tokens) or 0 for span in models)]
    counted: set[Span] = set()
    for span in reversed(spans):
        has_counted_child = not counted.isdisjoint(span.children)
        if span.kind != "model" and span.usage:
            meanwhile = sums[bisect.bisect_right(starts, span.end)] - sums[bisect.bisect_left(starts, span.start)]
            if has_counted_child or meanwhile == span.usage.tokens:
                span.usage, has_counted_child = None, True
        if has_counted_child or span.usage:
            counted.add(span)
