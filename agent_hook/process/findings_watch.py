"""`break finding`: runs the detectors in the agent, over its own recording, so that they agree with the debugger's."""

import collections
import threading
import time
from typing import Any

from agent_hook.capture.failures import capture_failure
from agent_hook.engine.calls import Call
from agent_hook.findings.fold import Fold
from agent_hook.findings.observed import Finding
from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.events import End, Event, Value
from agent_hook.protocol.references import LOST, References
from agent_hook.storage.journal import Journal

# A breakpoint that is armed in the middle of an episode fires for it; one that ended earlier than this does not.
_CALLS_STILL_CURRENT = 4


class FindingsWatch:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._references = References(self._line_at)
        self._fold = Fold(self._references.resolve, self._heard)
        self._lock = threading.RLock()
        self._offset = 0
        self._seq = 0
        self._findings: dict[int, dict[Finding, None]] = {}
        self._recent_ends: dict[int, collections.deque[int]] = {}
        self._run_of: dict[int | None, int] = {}

    def current(self, call: Call, *, has_ended: bool) -> list[Finding]:
        """The findings of the call's run that are going on now."""
        with self._lock:
            self._catch_up()
            run = call.run_record.id
            if has_ended:  # Its `end` is written only after this stop point, which is the moment to hold.
                error = capture_failure(call.error) if call.error else None
                end = End(call=call.id, status="error" if error else "ok", result=call.captured_result, error=error)
                end.seq, end.time, end.usage = self._journal.seq, time.time(), call.usage
                self._fold.feed(end)
            ends = self._recent_ends.get(run) or collections.deque()
            since = ends[0] if len(ends) == _CALLS_STILL_CURRENT else 0
            self._findings[run] = {each: None for each in self._findings.get(run, ()) if each.updated >= since}
            return list(self._findings[run])

    def _heard(self, finding: Finding, is_new: bool) -> None:
        self._findings.setdefault(finding.run, {})[finding] = None

    def _raw_line(self, offset: int) -> bytes:
        length = 4096
        while b"\n" not in (data := self._journal.read(offset, length)) and len(data) == length:
            length *= 8
        return data[: data.find(b"\n") + 1]

    def _line_at(self, offset: int) -> Any:
        raw = self._raw_line(offset)
        return decode_line(raw) if raw else Value(id=0, value=LOST)  # The disk cap has removed its segment.

    def _catch_up(self) -> None:
        self._offset = self._journal.piece(self._offset, 0).offset
        while self._offset < self._journal.size and (raw := self._raw_line(self._offset)):
            line = decode_line(raw)
            if isinstance(line, Value):
                self._references.index(line.id, self._offset)
            self._offset += len(raw)
            if isinstance(line, Event) and line.seq > self._seq:  # A later segment repeats what is still going on.
                self._seq = line.seq
                self._fold.feed(line)
                self._track(line)

    def _track(self, event: Event) -> None:
        kind = getattr(event, "kind", None)
        if kind is not None:
            self._run_of[event.seq] = event.seq if kind == "run" else self._run_of.get(event.call, 0)
        elif isinstance(event, End) and (run := self._run_of.pop(event.call, None)) is not None:
            self._recent_ends.setdefault(run, collections.deque(maxlen=_CALLS_STILL_CURRENT)).append(event.seq)
            if run == event.call:
                self._findings.pop(run, None)
                del self._recent_ends[run]
