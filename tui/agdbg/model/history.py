"""One process's recording as it is read: each line goes to the index, the detectors and the listeners."""

import collections
from collections.abc import Callable

from agdbg.errors import BadInput
from agdbg.model.entries import NOW, Entry, Run
from agdbg.model.index import Index
from agdbg.model.store import Store
from agent_hook.findings.fold import Fold
from agent_hook.findings.observed import Finding
from agent_hook.protocol import events
from agent_hook.protocol.decoding import UNREADABLE, decode_line
from agent_hook.protocol.events import FORMAT_VERSION, Event, Header, Hold, Value
from agent_hook.protocol.values import ABSENT, Json

_RUNS_LEFT_UNPACKED = 200


class Derived(Event):
    """Announces a finding or a run's summary."""


class History(Index):
    def __init__(self) -> None:
        super().__init__()
        self.store = Store()
        self.latest_run: Run | None = None
        """The run of the latest event."""
        self.last_seq = 0
        self.last_time = 0.0
        self.listeners: list[Callable[[Event, Entry | None], None]] = []
        self.findings: dict[Entry, Finding] = {}
        self.returned_errors: set[int] = set()
        """The tool calls that raised or returned an error."""
        self._fold = Fold(self.store.resolve, self._on_finding)
        self._detection_failed = False
        self._line_number = 0
        self._lately_ended: collections.deque[Entry] = collections.deque()

    @property
    def is_timed(self) -> bool:
        return self.header is None or self.header.timed

    def feed(self, data: bytes) -> None:
        for offset, line in self.store.append(data):
            self._line_number += 1
            if not line.strip():
                continue
            try:
                decoded = decode_line(line)
            except UNREADABLE as error:
                self.note_fault(f"line {self._line_number} of the recording cannot be read: {error}")
                continue
            if isinstance(decoded, Value):
                self.store.references.index(decoded.id, offset)
            elif isinstance(decoded, Header):
                self._begin(decoded)
            else:
                self.last_seq, self.last_time = decoded.seq, decoded.time
                entry = self._add(decoded, offset)
                self._announce(decoded, entry)
                self._detect(decoded)
                if isinstance(decoded, events.End) and entry is not None and entry.kind == "run":
                    self._derive(entry, "summary", entry.name)
                    self._pack_an_older_run(entry)

    def _pack_an_older_run(self, ended: Entry) -> None:
        self._lately_ended.append(ended)
        if len(self._lately_ended) > _RUNS_LEFT_UNPACKED and (run := self._lately_ended.popleft().run):
            run.pack()

    def finish(self) -> None:
        """Nothing more will come."""
        if self.store.unfinished_line.strip():
            self.feed(b"\n")
        self.tick(self.last_time)

    def tick(self, now: float) -> None:
        """Lets the detectors see that time has passed."""
        self._fold.tick(now, self.last_seq)

    def foresee_end(self, hold: Hold) -> None:
        """Under `break finding` the agent judges a call at its last stop point, before its `end` is written."""
        if hold.phase in ("after", "error") and hold.values:
            error = hold.values.get("error")
            failure = events.Failure(**error, traceback=hold.values.get("traceback", "")) if error else None
            end = events.End(
                call=hold.call, status="error" if error else "ok", result=hold.values.get("result"), error=failure
            )
            end.seq, end.time = self.last_seq, self.last_time
            self._detect(end)

    def _detect(self, event: Event) -> None:
        try:
            self._fold.feed(event)
        except Exception as error:  # Payloads can have any shape; an odd one must not cost the history.
            if not self._detection_failed:
                self._detection_failed = True
                self.note_fault(f"a detector failed at {event.seq}, so findings may be missing: {error!r}")

    def _on_finding(self, finding: Finding, is_new: bool) -> None:
        failed = self.entry(finding.evidence[-1]) if finding.code == "tool-error" else None
        if failed is not None and failed.run is not None and failed.seq not in self.returned_errors:
            self.returned_errors.add(failed.seq)
            for run in failed.run.lineage() if failed.kind == "tool" else ():
                run.tools[failed.name].failures += 1
        at = self.entry(finding.seq) or self.entry(finding.run)
        if is_new and at is not None:
            # Beside the call rather than in it, so that it shows while the call is folded.
            self._derive(at if at.kind in ("run", "step") else at.parent or at, "finding", finding.code, finding)

    def _derive(self, parent: Entry, kind: str, name: str, finding: Finding | None = None) -> Entry:
        """An entry that no line of the recording holds."""
        event = Derived(seq=self.last_seq, time=self.last_time, call=parent.seq)
        entry = self._new_entry(event, kind, name, -1)
        if finding is not None and entry.run is not None:
            self.findings[entry] = finding
            entry.run.findings.append(finding)
        self._announce(event, entry)
        return entry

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
