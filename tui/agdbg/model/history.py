"""Folds one process's events into entries and runs."""

import bisect
import collections
import sys
from array import array
from collections.abc import Callable

import msgspec

from agdbg.errors import BadInput
from agdbg.model.columns import Table
from agdbg.model.entries import NOW, Entry, Run, StateRecord
from agdbg.model.store import Store
from agent_hook.errors import Refused
from agent_hook.findings.fold import Fold
from agent_hook.findings.observed import Finding
from agent_hook.protocol import events
from agent_hook.protocol.events import FORMAT_VERSION, Event, Header, Hold, Usage, Value, decode_line
from agent_hook.protocol.values import ABSENT, Json

_SIBLINGS_SEARCHED = 64
_RUNS_LEFT_UNPACKED = 200


class Derived(Event):
    """Announces a finding or a run's summary."""


class History:
    def __init__(self) -> None:
        self.store = Store()
        self.header: Header | None = None
        self.entries: list[Entry] = []
        self._table = Table(Entry)
        self._seqs = self._table.columns["seq"]
        self.open_calls: dict[int | None, Entry] = {}
        self._graphs: dict[bytes, events.Graph] = {}
        self.top_level: list[Entry] = []
        self.tool_calls: list[Entry] = []
        self.runs: list[Run] = []
        self.latest_run: Run | None = None
        """The run of the latest event."""
        self.open_holds: dict[int, tuple[Hold, Entry | None]] = {}
        self._blocked: dict[int, list[Entry]] = {}
        self.how_holds_ended: dict[int, str] = {}
        self.open_runs = 0
        self.last_seq = 0
        self.last_time = 0.0
        self.exited = False
        self.listeners: list[Callable[[Event, Entry | None], None]] = []
        self.findings: dict[Entry, Finding] = {}
        self.returned_errors: set[int] = set()
        """The tool calls that raised or returned an error."""
        self.declared_tools: dict[str, events.Tool] = {}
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
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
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

    def entry(self, seq: int | None) -> Entry | None:
        if seq is None or seq in self.open_calls:
            return self.open_calls.get(seq)
        index = bisect.bisect_left(self._seqs, seq)
        return self.entries[index] if index < len(self.entries) and self._seqs[index] == seq else None

    def entry_at(self, seq: int) -> Entry | None:
        """The entry that the event `seq` began or ended, or else the last one before it."""
        index = bisect.bisect_right(self._seqs, seq)
        if index == 0:
            return None
        return next(
            (each for each in self.entries[index - 1].lineage() if each.end_seq == seq), self.entries[index - 1]
        )

    def find_run(self, word: str) -> Run:
        named = [run for run in self.runs if word in (str(run.number), run.name, run.thread_id)]
        if not named:
            listed = ", ".join(f"{run.number} ({run.name})" for run in self.runs[-20:])
            raise Refused(f"there is no run {word}; there are: {listed or 'none'}")
        return named[-1]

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

    def _add(self, event: Event, offset: int) -> Entry | None:
        """Returns the entry that the event made or changed."""
        call = self.entry(event.call)
        match event:
            case events.Start():
                return self._start(event, offset)
            case events.End() if call is not None:
                self._end(call, event, offset, event.status)
                self.open_calls.pop(event.call, None)
                call.is_replayed = event.is_replayed
                if call.kind == "model" and (event.usage or event.status == "ok"):
                    self._spend(call, event.seq, event.usage, is_call=True)
            case events.Chunk() if call is not None:
                call.chunks = call.chunks or array("q")
                call.chunks.append(offset)
            case events.Spent() if call is not None:
                self._spend(call, event.seq, event.usage, is_call=False)
            case events.Snapshot() if call is not None and call.run is not None:
                is_edit = any(hold.call == call.seq for hold, _ in self.open_holds.values())
                call.run.states.append(StateRecord(event.seq, offset, call, is_edit))
                if event.label is not None:
                    return self._new_entry(event, "snapshot", event.label, offset)
            case events.Graph() if call is not None and call.run is not None:
                call.run.state_trail.declare(self._shared(event))
            case events.Enter():
                return self._enter(event, offset)
            case events.Refusal():
                return self._new_entry(event, "refusal", event.event, offset)
            case events.Held():
                return self._hold(event, call, offset)
            case events.Released():
                return self._release(event, offset)
            case events.Intervention():
                if call is not None:
                    call.changed_by_hand = True
                return self._new_entry(event, "intervention", event.word, offset)
            case events.Emit():
                return self._new_entry(event, "emit", event.name, offset)
            case events.Log():
                return self._new_entry(event, "log", event.level, offset)
            case events.Fault():
                return self._new_entry(event, "fault", event.message, offset)
            case events.Unknown():
                return self._new_entry(event, "unknown", event.name, offset)
            case events.Divergence():
                return self._new_entry(event, "divergence", event.kind, offset)
            case events.Tool():
                self.declared_tools[event.name] = event
            case events.Renamed() if self.header is not None:
                self.header.name = event.name
            case events.Exit():
                self.exited = True
        return call

    def _shared(self, graph: events.Graph) -> events.Graph:
        """Each run of a server declares the same graph, whose nodes are then kept once."""
        graph = msgspec.structs.replace(graph, seq=0, time=0.0, call=None)
        return self._graphs.setdefault(msgspec.json.encode(graph), graph)

    def _new_entry(self, event: Event, kind: str, name: str, offset: int) -> Entry:
        parent = self.entry(event.call)
        entry = Entry(self._table, sys.intern(kind), sys.intern(name), parent)
        entry.seq, entry.time, entry.offset = event.seq, event.time, offset
        if parent is None:
            # `pause` and `break` change no call: `log` lists them, the timeline does not.
            self.top_level += [entry] if kind != "intervention" else []
        else:
            entry.depth, entry.began = parent.depth + 1, parent.root.worked(event.time)
            if isinstance(parent.children, list):
                parent.children.append(entry)
            else:
                parent.children = [*parent.children, entry]
        self.entries.append(entry)
        return entry

    def _start(self, event: events.Start, offset: int) -> Entry:
        entry = self._new_entry(event, event.kind, event.name, offset)
        entry.status, entry.retry_of, entry.branch = "running", self.entry(event.retry_of), event.branch
        self.open_calls[event.seq], run = entry, entry.run
        if run is not None:
            run.follow_trails(entry, event.sources, event.branch)
            run.note_start(entry)
        if event.kind == "run":
            entry.run = Run(len(self.runs) + 1, entry, run, event.thread_id, event.test, event.by_hand)
            self.runs.append(entry.run)
            self.open_runs += 1
        elif event.kind == "tool":
            self.tool_calls.append(entry)
        elif event.kind == "model" and run is not None:
            entry.previous, run.last_model_call = run.last_model_call, entry
        if entry.run is not None and (event.kind in ("model", "tool") or not entry.run.has_calls):
            entry.run.latest_call = entry
        return entry

    def _end(self, entry: Entry, event: Event, offset: int, status: str) -> None:
        self.open_runs -= entry.kind == "run"
        entry.seconds, entry.children = entry.worked(event.time), tuple(entry.children)  # Half the size of a list.
        entry.status, entry.end_seq, entry.end_offset = sys.intern(status), event.seq, offset
        run = entry.parent.run if entry.parent else None
        if run is not None:
            run.state_trail.end(event.seq, entry.seq)
            run.call_trail.end(event.seq, entry.seq)
            for outer in run.lineage() if entry.kind == "tool" else ():
                outer.tools[entry.name].seconds += entry.seconds

    def _spend(self, call: Entry, seq: int, usage: Usage | None, *, is_call: bool) -> None:
        for run in call.run.lineage() if call.run else ():
            run.spend(seq, call.name if is_call else "model", usage, is_call)
        if usage is not None and usage.tokens is not None:
            for entry in call.lineage():
                entry.tokens = (entry.tokens or 0) + usage.tokens
            if call.run is not None:
                call.run.count("tokens", seq, usage.tokens)

    def _enter(self, event: events.Enter, offset: int) -> Entry:
        entry = self._new_entry(event, "enter", event.state, offset)
        if entry.run is not None:
            trail = entry.run.state_trail
            if event.active is None:
                trail.enter(event.seq, event.state, event.event, entry.inside(trail))
            else:
                trail.configure(event.seq, tuple(event.active), event.event)
            entry.run.note_start(entry)
        return entry

    def _hold(self, event: events.Held, call: Entry | None, offset: int) -> Entry | None:
        blocked = self._blocked[event.hold.id] = list(call.lineage()) if call else []
        if event.hold.subject == "machine":  # A machine at rest keeps nobody else waiting.
            del blocked[1:]
        # The other tools that one reply asked for are open too, and wait on the same thread or task.
        for sibling in (
            call.parent.children[-_SIBLINGS_SEARCHED:] if call and call.parent and call.kind == "tool" else ()
        ):
            if call and sibling is not call and sibling.kind == "tool" and sibling.branch == call.branch:
                blocked += [sibling] if sibling.status == "running" else []
        for outer in blocked:
            if not outer.open_holds:
                outer.waiting_since = event.time
            outer.open_holds += 1
        entry = call
        if event.hold.kind == "idle":
            entry = self._new_entry(event, "idle", " | ".join(event.hold.accepts), offset)
            entry.status = "running"
        self.open_holds[event.hold.id] = event.hold, entry
        return entry

    def _release(self, event: events.Released, offset: int) -> Entry | None:
        if event.hold not in self.open_holds:
            return None
        for outer in self._blocked.pop(event.hold):
            outer.open_holds -= 1
            if not outer.open_holds:
                outer.waited += event.time - outer.waiting_since
        _, entry = self.open_holds.pop(event.hold)
        self.how_holds_ended[event.hold] = event.how
        if entry is not None and entry.kind == "idle":
            status = {"abort": "aborted", "timeout": "error", "withdrawn": "cancelled"}.get(event.how, "ok")
            self._end(entry, event, offset, status)
            if entry.run is not None and event.event is not None:
                entry.run.state_trail.answered(event.event)
                entry.run.call_trail.answered(event.event)
        return entry
