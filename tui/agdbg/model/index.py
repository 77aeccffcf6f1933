"""Folds one process's events into entries and runs."""

import bisect
import sys
from array import array

import msgspec

from agdbg.model.columns import Table
from agdbg.model.entries import Entry, Run, StateRecord
from agent_hook.errors import Refused
from agent_hook.protocol import events
from agent_hook.protocol.events import Event, Header, Hold, Usage

_SIBLINGS_SEARCHED = 64


class Index:
    def __init__(self) -> None:
        self.header: Header | None = None
        self.entries: list[Entry] = []
        self._table = Table(Entry)
        self._seqs = self._table.columns["seq"]
        self.open_calls: dict[int | None, Entry] = {}
        self._graphs: dict[bytes, events.Graph] = {}
        self.top_level: list[Entry] = []
        self.tool_calls: list[Entry] = []
        self.runs: list[Run] = []
        self.open_holds: dict[int, tuple[Hold, Entry | None]] = {}
        self._blocked: dict[int, list[Entry]] = {}
        self.how_holds_ended: dict[int, str] = {}
        self.open_runs = 0
        self.exited = False
        self.changed_source: str | None = None
        """The file for which a reloader stopped the process."""
        self.declared_tools: dict[str, events.Tool] = {}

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
                self.exited, self.changed_source = True, event.changed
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
            is_counted = event.active is not None and (event.event is None or (entry.parent or entry).kind == "step")
            if not is_counted:  # A library's start is no step, and its transition is one already.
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
