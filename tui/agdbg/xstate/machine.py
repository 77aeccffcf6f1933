"""Where one machine is, what it accepts there, and why it did not take an event. No I/O."""

import re
from collections.abc import Iterator
from typing import Any

from agdbg.xstate.definition import Definition
from agdbg.xstate.messages import Fields, event_type
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Edge
from agent_hook.protocol.paths import suggest
from agent_hook.statechart.chart import Active, Statechart, answers, is_built_in

_BUILT_IN = re.compile(r"@?xstate\.(?P<name>\w+)(?:\.(?P<detail>[^.]*))?")


def is_internal(event: Fields | None) -> bool:
    return not event_type(event) or _BUILT_IN.match(event_type(event)) is not None


def label(event: Fields | None) -> str | None:
    """The event as the diagram's edges name it. None for the start."""
    found = _BUILT_IN.match(event_type(event))
    if found is None or event is None:
        return safe_text(event_type(event)) or None
    if found["name"] == "timer" and str(event.get("id")).startswith("xstate.after."):  # XState 6.
        return label({"type": event["id"]})
    if found["name"] == "after":
        return safe_text(f"after {event.get('delay', found['detail'])}")
    if found["name"] in ("done", "error", "snapshot"):
        return found["name"]
    return None if found["name"] == "init" else safe_text(event_type(event).lstrip("@"))


def leaves(value: Any, parent: str | None = None) -> Iterator[str]:
    """The ids of the innermost states in a snapshot's `value`."""
    prefix = f"{parent}." if parent else ""
    if isinstance(value, str) and value != "[Object]":
        yield safe_text(prefix + value)
    elif isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(inner, prefix + name)
    elif parent:
        yield safe_text(parent)


class Machine:
    def __init__(self, definition: Definition) -> None:
        self.active: Active = ()
        self._definition = definition
        self._chart = Statechart()
        self._chart.add(definition.graph)
        self._seen_taken: dict[Active, dict[str, None]] = {}

    def _states(self) -> list[str | None]:
        return [*self._chart.around(self.active), None]

    def _edges(self) -> list[Edge]:
        return [edge for state in self._chart.around(self.active) for edge in self._chart.leaving(state)]

    def _coded_events(self) -> list[str]:
        declared = (event for state in self._states() for event in self._definition.coded_events.get(state, ()))
        return [*declared, *self._seen_taken.get(self.active, ())]

    @property
    def awaits_a_child(self) -> bool:
        return not self._definition.awaiting.isdisjoint(self._states())

    def accepted(self) -> list[str]:
        """Guards aside."""
        coded = (Edge(source="", target="", event=event) for event in self._coded_events())
        return list(dict.fromkeys(str(edge.event) for edge in (*self._edges(), *coded) if not is_built_in(edge)))

    def spell(self, typed: str) -> str | None:
        """The accepted event that the user means, in whatever case they typed it."""
        alike = [event for event in self.accepted() if event.lower() == typed.lower()]
        return typed if typed in alike else next(iter(alike), None)

    def note_taken(self, event: str) -> None:
        if self._definition.hides_functions:
            self._seen_taken.setdefault(self.active, {})[event] = None

    def _is_coded(self, event: str) -> bool:
        return any(answers(Edge(source="", target="", event=each), event) for each in self._coded_events())

    def must_have_refused(self, event: str) -> bool:
        """For a client that does not name the transitions taken: whether staying put can only mean a refusal."""
        if self._definition.is_cut or not self.active or self._is_coded(event):
            return False
        return all(edge.guard and not self._may_end_here(edge) for edge in self._edges() if answers(edge, event))

    def _may_end_here(self, edge: Edge) -> bool:
        chart = self._chart
        after = chart.move(self.active, edge.target, edge.source)
        entered = set(chart.around(after)) - set(chart.around(self.active))
        passes_on = any(each.event is None for state in entered for each in chart.leaving(state))
        finishes = any(chart.nodes[state].final and chart.nodes[state].parent for state in entered & chart.nodes.keys())
        return edge.target in chart.around(self.active) or not entered or passes_on or finishes

    def explain_refusal(self, event: str) -> tuple[str, str]:
        """The cause and the message."""
        where = " + ".join(self.active) or "the machine"
        edges = [edge for edge in self._edges() if answers(edge, event)]
        if edges or self._is_coded(event):
            named = dict.fromkeys(edge.guard for edge in edges if edge.guard not in (None, "guard"))
            return "rejected-by-guard", f"{', '.join(map(str, named)) or 'an inline guard'} said no in {where}"
        accepted = self.accepted()
        message = f"{where} accepts {', '.join(accepted) or 'no event'}{suggest(event, accepted)}"
        if self._definition.hides_functions:
            message += " (transitions that are functions are not sent, and one may have declined it)"
        return "unknown-event", message
