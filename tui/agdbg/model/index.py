"""Folds one process's events into entries and runs."""

import bisect
import itertools
from array import array
from collections.abc import Callable
from sys import intern
from typing import Any

import msgspec

from agdbg.model import plumbing
from agdbg.model.entries import Entry, Run, StateRecords, seq_of
from agdbg.model.loops import Loops
from agdbg.model.trails import BEGAN, ENDED, Answered, Began, Entered, Move
from agent_hook.errors import Refused
from agent_hook.findings.crashes import crash_in
from agent_hook.protocol import events
from agent_hook.protocol.events import Event, Header, Hold, Usage

_SIBLINGS_SEARCHED = 64
_MOST_AT_WORK = 32


def _has_calls(entry: Entry) -> bool:
    return any(child.status for child in entry.children)


def _changed_state_by_itself(step: Entry) -> bool:
    """Of a wrapper that has just ended: no call in it can show the change."""
    has_changed = step.run is not None and bool(step.run.states) and step.run.states.seqs[-1] > step.seq
    return has_changed and plumbing.is_wrapper(step.name) and not _has_calls(step)


def _is_carried_by(outer: Entry, kind: str) -> bool:
    """Middleware that calls a model says why that call was made, and a node with steps in it is a subgraph."""
    return outer.kind == "function" or kind == "function" or (kind != "step" and plumbing.is_wrapper(outer.name))


class Index:
    def __init__(self) -> None:
        self.header: Header | None = None
        self.entries: list[Entry] = []
        self.open_calls: dict[int | None, Entry] = {}
        self._graphs: dict[bytes, events.Graph] = {}
        self._moves: dict[Move, Move] = {}
        self.top_level: list[Entry] = []
        self.tool_calls: list[Entry] = []
        self.runs: list[Run] = []
        self.open_holds: dict[int, tuple[Hold, Entry | None]] = {}
        self._blocked: dict[int, list[Entry]] = {}
        self.how_holds_ended: dict[int, str] = {}
        self.surfaced: list[Entry] = []
        """Those that were taken for plumbing, until something happened in them."""
        self.regrouped: list[Entry] = []
        """The groups that were made around calls which had been there already."""
        self._loops: dict[Entry, Loops] = {}
        self._runs_in_test: dict[str, list[Run]] = {}
        self.open_runs = 0
        self.exited = False
        self.crash: str | None = None
        self.changed_source: str | None = None
        """The file for which a reloader stopped the process."""
        self.declared_tools: dict[str, events.Tool] = {}
        self._common: dict[type, Callable[[Any, int], Entry | None]] = {
            events.Start: self._start,
            events.End: self._end_call,
            events.Snapshot: self._snapshot,
            events.Chunk: self._chunk,
            events.Enter: self._enter,
        }
        """What adds each kind of event that comes by the thousand. Like `_add`, it returns the entry that changed."""

    def entry(self, seq: int | None) -> Entry | None:
        if seq is None or seq in self.open_calls:
            return self.open_calls.get(seq)
        index = bisect.bisect_left(self.entries, seq, key=seq_of)
        return self.entries[index] if index < len(self.entries) and self.entries[index].seq == seq else None

    def entry_at(self, seq: int) -> Entry | None:
        """The entry that the event `seq` began or ended, or else the last one before it."""
        index = bisect.bisect_right(self.entries, seq, key=seq_of)
        while index and self.entries[index - 1].kind == "finding":  # The answer must not depend on the detectors.
            index -= 1
        if index == 0:
            return None
        return next(
            (each for each in self.entries[index - 1].lineage() if each.end_seq == seq), self.entries[index - 1]
        )

    def surface(self, entry: Entry) -> None:
        if entry.is_plumbing:
            entry.is_plumbing = False
            self.surfaced.append(entry)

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
            case events.Spent() if call is not None:
                self._spend(call, event.seq, event.usage, is_call=False)
            case events.Graph() if call is not None and call.run is not None:
                call.run.trails.note(call, self._shared(event))
                call.run.trails.declares_states |= bool(event.nodes)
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
                log = self._new_entry(event, "log", event.level, offset)
                log.is_plumbing = plumbing.is_routine(event, in_model_call=call is not None and call.kind == "model")
                return log
            case events.Group():
                return self._new_entry(event, "group", event.name, offset)
            case events.GroupEnd() if (group := self.entry(event.group)) is not None:
                group.end("error" if event.error else "", event.seq, event.time, offset)
            case events.Tested():
                for run in self._runs_in_test.pop(event.test, ()):
                    run.test_outcome = event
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
                self.crash = crash_in(event)
        return call

    def _shared(self, graph: events.Graph) -> events.Graph:
        """Each run of a server declares the same graph, whose nodes are then kept once."""
        graph = msgspec.structs.replace(graph, seq=0, time=0.0, call=None)
        return self._graphs.setdefault(msgspec.json.encode(graph), graph)

    def _new_entry(
        self, event: Event, kind: str, name: str, offset: int, branch: int | None = None, group: Entry | None = None
    ) -> Entry:
        parent = group or self.open_calls.get(event.call) or self.entry(event.call)
        entry = Entry(intern(kind), intern(name), parent, event.seq, event.time, offset, branch)
        if parent is None:
            # `pause` and `break` change no call: `log` lists them, the timeline does not.
            self.top_level += [entry] if kind != "intervention" else []
        elif type(parent.children) is list:
            parent.children.append(entry)
        else:
            parent.children = [*parent.children, entry]
        self.entries.append(entry)
        return entry

    def _start(self, event: events.Start, offset: int) -> Entry:
        kind, group = event.kind, None if event.group is None else self.entry(event.group)
        entry = self.open_calls[event.seq] = self._new_entry(event, kind, event.name, offset, event.branch, group)
        entry.status, run = "running", entry.run
        if event.retry_of is not None:
            entry.retry_of = self.entry(event.retry_of)
        elif kind in ("step", "function") and plumbing.is_plumbing(entry.name):
            entry.is_plumbing = True
        if (outer := entry.parent) is not None and outer.is_plumbing and not _is_carried_by(outer, kind):
            self.surface(outer)
        if run is not None:
            if event.branch is not None or run.at_work is not None or kind == "tool":
                self._note_company(entry, event, run)
            run.trails.note(entry, BEGAN if event.sources is None else self._once(Began(tuple(event.sources))))
            if kind in ("step", "model", "tool"):
                run.count(entry)
        if kind == "run":
            entry.run = entry_run = Run(len(self.runs) + 1, entry, run, event.thread_id, event.test, event.by_hand)
            entry_run.latest_call, entry_run.state_is = entry, intern(event.state_is)
            self.runs.append(entry_run)
            self.open_runs += 1
            if event.test is not None:
                self._runs_in_test.setdefault(event.test, []).append(entry_run)
        elif run is not None and (kind in ("model", "tool") or not run.has_calls):
            run.latest_call = entry
            if kind == "model":
                earlier, run.last_model_call = run.last_model_call, entry
                is_in_tool = outer is not None and outer.kind == "tool"
                run.is_interleaved |= is_in_tool or (earlier is not None and earlier.status == "running")
        if kind == "tool":
            self.tool_calls.append(entry)
        return entry

    def _note_company(self, call: Entry, event: events.Start, run: Run) -> None:
        outer, latest = call.parent, run.latest_call
        is_beside_tool = latest is not None and latest.status == "running" and latest.kind == call.kind == "tool"
        if run.at_work is not None:
            run.at_work[call] = None
        elif (event.branch is not None or (is_beside_tool and latest is not outer)) and self._is_shared(run):
            inside = (each for each in self.open_calls.values() if each.parent and each.parent.run is run)
            run.at_work, run.at_work_during = dict.fromkeys(inside), {}
        if outer is None or event.branch is None or outer.status != "running":
            return
        if call.kind == "model" and outer not in self._loops:
            self._loops[outer] = Loops(outer)
        if outer in self._loops and (groups := self._loops[outer].place(call, event.branch_of)):
            self.regrouped += groups
            run.is_interleaved = True

    def _is_shared(self, run: Run) -> bool:
        """Format 1 does not say."""
        return run.state_is in ("shared", "implied") or (self.header is not None and self.header.version == 1)

    def _once(self, move: Move) -> Move:
        return self._moves.setdefault(move, move)

    def _end_call(self, event: events.End, offset: int) -> Entry | None:
        call = self.open_calls.pop(event.call, None) or self.entry(event.call)
        if call is not None:
            self._end(call, event, offset, intern(event.status), event.is_replayed)
            if call.is_plumbing and (event.status != "ok" or _changed_state_by_itself(call)):
                self.surface(call)
            if call.kind == "model" and (event.usage or event.status == "ok"):
                self._spend(call, event.seq, event.usage, is_call=True)
        return call

    def _end(self, entry: Entry, event: Event, offset: int, status: str, is_replayed: bool = False) -> None:
        seconds = entry.end(status, event.seq, event.time, offset, is_replayed)
        if entry.kind == "run":
            self.open_runs -= 1
        run = entry.parent.run if entry.parent else None
        if self._loops:
            self._loops.pop(entry, None)
        if run is not None:
            if run.at_work:
                run.at_work.pop(entry, None)
            run.trails.note(entry, ENDED)
            while run is not None and entry.kind == "tool":
                run.tools[entry.name].seconds += seconds
                run = run.parent

    def _chunk(self, event: events.Chunk, offset: int) -> Entry | None:
        if (call := self.entry(event.call)) is not None:
            if (chunks := call.chunks) is None:
                chunks = call.chunks = array("q")
            chunks.append(offset)
        return call

    def _snapshot(self, event: events.Snapshot, offset: int) -> Entry | None:
        call = self.open_calls.get(event.call) or self.entry(event.call)
        if call is None or call.run is None:
            return call
        is_edit = call.rare is not None and any(hold.call == call.seq for hold, _ in self.open_holds.values())
        run, group = call.run, None if event.group is None else self.entry(event.group)
        if group is not None and group.states is None:
            group.states = StateRecords()
            run.own_states = run.states.copy() if run.own_states is None else run.own_states
        writer = group if group is not None and group.parent is call else call
        if (branch := run.own_states if group is None else group.states) is not None:
            branch.append(event.seq, offset, writer, is_edit)
        run.states.append(event.seq, offset, writer, is_edit)
        if run.at_work and run.at_work_during is not None:
            run.at_work_during[event.seq] = tuple(itertools.islice(reversed(run.at_work), _MOST_AT_WORK))
        # The calls in a wrapper show its change. Whether it has any is known only at its end.
        if call.is_plumbing and not (plumbing.is_wrapper(call.name) and (call.status == "running" or _has_calls(call))):
            self.surface(call)
        return call if event.label is None else self._new_entry(event, "snapshot", event.label, offset)

    def _spend(self, call: Entry, seq: int, usage: Usage | None, is_call: bool) -> None:
        tokens, run = usage.tokens if usage else None, call.run
        while run is not None:
            run.usages.add(seq, call.name if is_call else "model", usage, is_call)
            run.spenders.append(call)
            if tokens is not None:
                run.tokens.add(seq, tokens)
            run = run.parent
        entry: Entry | None = call
        while tokens is not None and entry is not None:
            entry.tokens, entry = (entry.tokens or 0) + tokens, entry.parent

    def _enter(self, event: events.Enter, offset: int) -> Entry:
        entry = self._new_entry(event, "enter", event.state, offset)
        if entry.run is not None:
            active = None if event.active is None else tuple(event.active)
            entry.run.trails.note(entry, self._once(Entered(event.event, active)))
            is_counted = event.active is not None and (event.event is None or (entry.parent or entry).kind == "step")
            if not is_counted:  # A library's start is no step, and its transition is one already.
                entry.run.count(entry)
        return entry

    def _hold(self, event: events.Held, call: Entry | None, offset: int) -> Entry | None:
        blocked = self._blocked[event.hold.id] = list(call.lineage()) if call else []
        if call is not None:
            self.surface(call)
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
                entry.run.trails.note(entry, Answered(event.event))
        return entry
