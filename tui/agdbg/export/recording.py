"""A recording of some runs alone, with just the values that they refer to."""

import re
from collections.abc import Iterator

from agdbg.model.entries import Run
from agdbg.model.history import History
from agent_hook.protocol.events import Event, Exit, Header, Tool, Value

_REFERENCE = re.compile(rb'\{"\$tag": ?"ref", ?"id": ?(\d+)\}')


def lines_of(history: History, run: Run | None) -> Iterator[bytes]:
    """The whole recording, or one run as if it had been the only one. Moments keep their numbers."""
    if run is None:
        yield from (raw for raw, _ in history.store.lines())
        return
    kept: list[tuple[int | None, bytes]] = []
    values: dict[int, tuple[bytes, int | None]] = {}
    calls = {run.entry.seq}
    for raw, line in history.store.lines():
        if isinstance(line, Value):
            values[line.id] = raw, line.base
            kept.append((line.id, raw))
        elif isinstance(line, Header | Tool) or (
            isinstance(line, Event) and not isinstance(line, Exit) and line.call in calls
        ):
            calls |= {line.seq} if isinstance(line, Event) and line.call in calls else set()
            kept.append((None, raw))
        elif isinstance(line, Event) and line.seq == run.entry.seq:
            kept.append((None, re.sub(rb'"call": ?\d+,', b"", raw, count=1) if line.call else raw))
    pending = [int(found) for value_id, raw in kept if value_id is None for found in _REFERENCE.findall(raw)]
    needed: set[int] = set()
    while pending:
        if (value_id := pending.pop()) not in needed and value_id in values:
            needed.add(value_id)
            raw, base = values[value_id]
            pending += [*map(int, _REFERENCE.findall(raw)), *filter(None, [base])]
    yield from (raw for value_id, raw in kept if value_id is None or value_id in needed)
