"""One process's recording as it is read: each line goes to the index, the detectors and the listeners.

The detectors cost several times what the index does. For a long recording they can be put off, and then go through the
stored lines by themselves once somebody needs their findings.
"""

import bisect
import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from agdbg.errors import BadInput
from agdbg.model.entries import NOW, Entry, Run, seq_of
from agdbg.model.index import Index
from agdbg.model.prices import Prices
from agdbg.model.store import Store
from agent_hook.findings.fold import Fold
from agent_hook.findings.observed import Finding
from agent_hook.findings.tools import error_in
from agent_hook.protocol import events
from agent_hook.protocol.decoding import UNREADABLE, decode_line, known_lines
from agent_hook.protocol.events import FORMAT_VERSION, Event, Header, Hold, Line, Value
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import ABSENT, Json

_RUNS_KEPT_WORKED_OUT = 200
_BYTES_DETECTED_AT_ONCE = 256 * 1024
_BYTES_DETECTED_IN_A_TURN = 32 * 1024


class Derived(Event):
    """Announces a finding or a run's summary."""


class History(Index):
    def __init__(self) -> None:
        super().__init__()
        self.store = Store()
        self.prices = Prices()
        self.latest_run: Run | None = None
        """The run of the latest event."""
        self.last_seq = 0
        self.last_time = 0.0
        self.listeners: list[Callable[[Event, Entry | None], None]] = []
        self.findings: dict[Entry, Finding] = {}
        self.may_put_off_findings = False
        self.reorderings = 0
        """How often entries were put between earlier ones, of which no listener hears."""
        self._failed_tools: set[int] = set()
        self._undetected_from: int | None = None
        """While findings are put off: the offset of the first line that the detectors have not seen."""
        self._detected_at = 0, 0.0
        """The seq and time of the event that the detectors are at."""
        self._late_entries: list[Entry] = []
        self._foreseen: list[Hold] = []
        self._fold = Fold(self.store.resolve, self._on_finding)
        self._detection_failed = False
        self._line_number = 0
        self._lately_ended: collections.deque[Entry] = collections.deque()

    @property
    def is_timed(self) -> bool:
        return self.header is None or self.header.timed

    def feed(self, data: bytes, decoded: list[Line] | None = None) -> None:
        """`decoded` are the lines of `data`, if the caller has them."""
        if self.may_put_off_findings and self.has_all_findings and self.store.size > _BYTES_DETECTED_AT_ONCE:
            self._undetected_from = self.store.size - len(self.store.unfinished_line)
        offsets, lines = self.store.append(data)
        if decoded := decoded or known_lines(lines):
            self._take(zip(offsets, decoded, strict=False))
            return
        for offset, line in zip(offsets, lines, strict=False):
            try:
                one = decode_line(line) if line.strip() else None
            except UNREADABLE as error:
                one = None
                self.note_fault(f"line {self._line_number + 1} of the recording cannot be read: {error}")
            self._take([(offset, one)] if one else [])
            self._line_number += one is None

    def _take(self, lines: Iterable[tuple[int, Line]]) -> None:
        common, listeners, detects = self._common, self.listeners, self.has_all_findings
        for offset, line in lines:
            self._line_number += 1
            if isinstance(line, Event):
                self.last_seq, self.last_time = line.seq, line.time
                entry = common.get(type(line), self._add)(line, offset)
                if entry is not None and entry.run is not None:
                    self.latest_run = entry.run
                for listener in listeners:
                    listener(line, entry)
                if detects:
                    self._detect(line)
                if entry is not None and entry.kind == "run" and type(line) is events.End:
                    self._sum_up(entry)
            elif isinstance(line, Value):
                self.store.references.index(line.id, offset)
            else:
                self._begin(line)

    def _sum_up(self, ended: Entry) -> None:
        event = Derived(seq=self.last_seq, time=self.last_time, call=ended.seq)
        self._announce(event, self._new_entry(event, "summary", ended.name, -1))
        self._lately_ended.append(ended)
        if len(self._lately_ended) > _RUNS_KEPT_WORKED_OUT and (run := self._lately_ended.popleft().run):
            run.free_memory()

    def finish(self) -> None:
        """Nothing more will come."""
        if self.store.unfinished_line.strip():
            self.feed(b"\n")
        self.tick(self.last_time)

    # Findings.

    @property
    def has_all_findings(self) -> bool:
        return self._undetected_from is None

    def detect_some(self, now: float) -> None:
        """Takes the detectors a little further. Once they have caught up, they see each line as it comes."""
        if self._undetected_from is None:
            return
        lines, self._undetected_from = self.store.lines_from(self._undetected_from, _BYTES_DETECTED_IN_A_TURN)
        for line in known_lines(lines) or _readable(lines):
            if isinstance(line, Event):
                self._detect(line)
        if not lines:
            self._place_late_entries()
            self._undetected_from, self.may_put_off_findings = None, False
            self.tick(now)
            for hold in self._foreseen:
                if hold.id in self.open_holds:
                    self.foresee_end(hold)

    def _place_late_entries(self) -> None:
        """Each goes where it would have been had the detectors kept up: after its event, and before a summary."""
        late, self._late_entries = self._late_entries, []
        inside: dict[Entry, list[Entry]] = {}
        for entry in late:
            assert entry.parent is not None
            inside.setdefault(entry.parent, []).append(entry)
        for parent, children in inside.items():
            parent.children = _merged(parent.children, children)
        self.entries[:] = _merged(self.entries, late)
        self.reorderings += bool(late)

    def has_failed(self, entry: Entry) -> bool:
        """Whether it is a tool call that raised or returned an error."""
        if self.has_all_findings or entry.kind != "tool" or entry.end_offset is None:
            return entry.seq in self._failed_tools
        end = self.store.event(entry.end_offset)
        if end.status == "error":
            return end.error is not None
        return end.status == "ok" and error_in(self.store.resolve(end.result)) is not None

    def tick(self, now: float) -> None:
        """Lets the detectors see that time has passed."""
        if self.has_all_findings:
            self._detected_at = self.last_seq, self.last_time
            self._fold.tick(now, self.last_seq)

    def note_death(self) -> None:
        self._fold.note_death()

    def foresee_end(self, hold: Hold) -> None:
        """Under `break finding` the agent judges a call at its last stop point, before its `end` is written."""
        if not self.has_all_findings:
            self._foreseen.append(hold)
        elif hold.phase in ("after", "error") and hold.values:
            error = hold.values.get("error")
            failure = events.Failure(**error, traceback=hold.values.get("traceback", "")) if error else None
            end = events.End(
                call=hold.call, status="error" if error else "ok", result=hold.values.get("result"), error=failure
            )
            end.seq, end.time, end.usage = self.last_seq, self.last_time, read_usage(self.store.resolve(end.result))
            self._detect(end)

    def _detect(self, event: Event) -> None:
        self._detected_at = event.seq, event.time
        try:
            self._fold.feed(event)
        except Exception as error:  # Payloads can have any shape; an odd one must not cost the history.
            if not self._detection_failed:
                self._detection_failed = True
                self.note_fault(f"a detector failed at {event.seq}, so findings may be missing: {error!r}")

    def _on_finding(self, finding: Finding, is_new: bool) -> None:
        failed = self.entry(finding.evidence[-1]) if finding.code == "tool-error" else None
        if failed is not None and failed.run is not None and failed.seq not in self._failed_tools:
            self._failed_tools.add(failed.seq)
            for run in failed.run.lineage() if failed.kind == "tool" else ():
                run.tools[failed.name].failures += 1
        at = self.entry(finding.seq) or self.entry(finding.run)
        if is_new and at is not None:
            # Beside the call rather than in it, so that it shows while the call is folded.
            self._list(finding, at if at.kind in ("run", "step") else at.parent or at)

    def _list(self, finding: Finding, parent: Entry) -> None:
        seq, time = self._detected_at
        event = Derived(seq=seq, time=time, call=parent.seq)
        if self.has_all_findings:
            entry = self._new_entry(event, "finding", finding.code, -1)
        else:
            entry = Entry("finding", finding.code, parent, seq, time, -1, None)
            self._late_entries.append(entry)
        if entry.run is not None:
            self.findings[entry] = finding
            entry.run.findings.append(finding)
        if self.has_all_findings:
            self._announce(event, entry)

    def note_fault(self, message: str) -> None:
        fault = events.Fault(seq=self.last_seq, time=self.last_time, message=message)
        self._announce(fault, self._new_entry(fault, "fault", message, -1))

    def state(self, run: Run, seq: int = NOW) -> Json:
        """The run's state as of `seq`, or `ABSENT`."""
        index = run.state_index(seq)
        return ABSENT if index < 0 else self.store.resolve(self.store.event(run.states[index].offset).state)

    def _announce(self, event: Event, entry: Entry | None) -> None:
        if entry is not None and entry.run is not None:
            self.latest_run = entry.run
        for listener in self.listeners:
            listener(event, entry)

    def _begin(self, header: Header) -> None:
        if header.version > FORMAT_VERSION:
            raise BadInput(f"this is format {header.version}, and this agdbg reads up to {FORMAT_VERSION}: upgrade it")
        if self.header is not None:
            raise BadInput(f"line {self._line_number} begins a second recording: keep one recording in each file")
        self.header, self.last_time = header, header.time


def _readable(lines: list[bytes]) -> Iterator[Line]:
    """The others were reported when they were indexed."""
    for line in lines:
        with contextlib.suppress(*UNREADABLE):
            yield decode_line(line)


def _merged(entries: Sequence[Entry], late: list[Entry]) -> list[Entry]:
    merged: list[Entry] = []
    taken = 0
    for entry in late:
        place = bisect.bisect_right(entries, entry.seq, lo=taken, key=seq_of)
        while place > taken and entries[place - 1].kind == "summary" and entries[place - 1].seq == entry.seq:
            place -= 1
        merged += entries[taken:place]
        merged.append(entry)
        taken = place
    merged += entries[taken:]
    return merged
