"""Reads a recording into a tree of the things that a replay must meet again."""

import itertools
from pathlib import Path

from agent_hook.errors import Refused
from agent_hook.protocol import events
from agent_hook.protocol.decoding import UNREADABLE, decode_line
from agent_hook.protocol.references import References
from agent_hook.replay.overlaps import Overlaps
from agent_hook.replay.recorded import Recorded
from agent_hook.storage.recording_files import RecordingFiles

_NOT_OURS = "it is not one of agdbg's own recordings. If it is one that was reformatted, `agdbg export` restores it"


class Recording:
    def __init__(self, path: Path, run: str | None = None) -> None:
        """Raises `Refused` for a file that cannot be replayed."""
        self.top = Recorded(0, "recording", path.name)
        self.file = path
        self.ended = 0.0
        """The time of its last event."""
        self.header: events.Header | None = None
        self.exit: events.Exit | None = None
        self.by_seq: dict[int | None, Recorded] = {}
        self.parked: list[Recorded] = []
        """Interrupts that the program got, and that the user could still answer from outside its calls."""
        self._values: list[events.Value] = []
        self._references = References(self._values.__getitem__)
        self.resolve = self._references.resolve
        self.snapshots: list[events.Snapshot] = []
        """Of all its runs, in order."""
        self._overlaps = Overlaps()
        self._holds: dict[int, tuple[Recorded, str]] = {}
        self._held_since: dict[int, float] = {}
        self._held_at: dict[int | None, tuple[Recorded, str]] = {}
        self._functions: dict[int | None, int | None] = {}
        """Each with its side branch, if it is on one."""
        self._gaps: list[events.Fault] = []
        self.faults: list[str] = []
        """What the hook said that it could not do."""
        self.found: list[events.Found] = []
        self._read(path)
        runs = [node for node in self.top.descendants() if node.kind == "run"]
        if run is not None:
            runs.sort(key=lambda node: node.seq)
            named = [
                each
                for number, each in enumerate(runs, 1)
                if run in (str(number), each.name, each.start and each.start.thread_id)
            ]
            if not named:
                raise Refused(f"{path} has no run {run}; it has {len(runs)}")
            self.top.children = named[-1:]
            named[-1].isolate()
        self._refuse_gaps(path, None if run is None else self.top.children[0])
        for parent in {node.parent or self.top for node in runs if node.start and node.start.by_hand}:
            parent.children = [node for node in parent.children if not (node.start and node.start.by_hand)]

    @property
    def version(self) -> int:
        return self.header.version if self.header else events.FORMAT_VERSION

    @property
    def lineage(self) -> list[str]:
        return self.header.lineage if self.header else []

    def _refuse_gaps(self, path: Path, run: Recorded | None) -> None:
        """A run that lies wholly outside them can still be replayed alone."""
        for gap in self._gaps:
            if run is None or run.seq <= gap.seq <= run.end_seq:
                other = ". A run that lies outside the gap can be: name it as FILE#RUN"
                raise Refused(f"{path} cannot be replayed: {gap.message}{other}")
        latest = self._files.segments[-1].header
        if latest is not None and latest.lost_events and (run is None or run.end is None):
            raise Refused(f"{path} cannot be replayed: its last {latest.lost_events} events could not be written")

    def _read(self, path: Path) -> None:
        if path.is_dir():
            raise Refused(f"{path} cannot be replayed: it is a folder, and a replay needs a recording that agdbg made")
        try:
            self._files = RecordingFiles(path).pin()
            lines = b"".join(data for data, _ in self._files.joined()).split(b"\n")
        except OSError as error:
            raise Refused(f"cannot read {path}: {error.strerror}") from None
        for number, raw in enumerate(lines, 1):
            try:
                line = decode_line(raw) if raw.strip() else None
            except UNREADABLE as error:
                if self.header is not None and number == len(lines):  # The process was killed while writing it.
                    break
                problem = f"line {number} is damaged ({error})" if self.header else _NOT_OURS
                raise Refused(f"{path} cannot be replayed: {problem}") from None
            if isinstance(line, events.Header):
                self.header = line
            elif isinstance(line, events.Value):
                self._references.index(line.id, len(self._values))
                self._values.append(line)
            elif line is not None:
                self._add(line)
        if self.header is None or not self.header.pid:
            raise Refused(f"{path} cannot be replayed: {_NOT_OURS}")
        if self.header.version > events.FORMAT_VERSION:
            raise Refused(f"{path} is in format {self.header.version}; upgrade agdbg to replay it")

    def _add(self, event: events.Event) -> None:
        owner, self.ended = self.by_seq.get(event.call), event.time
        match event:
            case events.Start():
                self._start(event, owner)
            case events.Fault(is_gap=True):
                self._gaps.append(event)
            case events.Fault():
                self.faults.append(event.message)
            case events.Exit():
                self.exit = event
            case events.Found():
                self.found.append(event)
            case _ if owner is None:
                pass
            case events.End() if event.call not in self._functions:
                owner.end = event
                self._overlaps.ended(owner, event)
            case events.Chunk() if owner.end is not None and owner.kind == "model":
                owner.late_chunks.append(event.value)
            case events.Chunk():
                owner.is_streamed = True
            case events.Snapshot():
                self._snapshot(event, owner)
            case events.Graph():
                has_worked = any(each.kind not in ("idle", "run") for each in owner.run.children)
                if owner.run.graph is None or (event.kind == "statechart" and not has_worked):
                    owner.run.graph = event
                owner.run.is_on_side_branch |= event.kind == "statechart"  # It begins whenever it is first noticed.
            case events.Refusal(by_hand=True, cause="rejected-by-guard") if event.call in self._held_at:
                self._held_at[event.call][0].refusals.append(event)
            case events.Enter(active=None):  # A library's machine is followed by its steps.
                node = self._child(owner, Recorded(event.seq, "enter", event.state, event.time, {"event": event.event}))
                node.branch = self._branch_of(event)
                node.is_on_side_branch = node.branch is not None
            case events.Held():
                self._held(event, owner)
            case events.Released() if event.hold in self._holds:
                node, _ = self._holds.pop(event.hold)
                node.held_seconds += event.time - self._held_since.pop(event.hold)
                node.released = event if node.kind == "idle" else None
                if node.parent is not None and event.how in ("send", "replay") and node in self.parked:
                    node.parent.children.remove(node)  # No call of the program's waited for this answer.
            case events.Intervention() if event.call in self._held_at:
                node, phase = self._held_at[event.call]
                node.interventions.append((phase, event))

    def _snapshot(self, event: events.Snapshot, owner: Recorded) -> None:
        run = owner.run
        run.snapshots.append(event)
        self.snapshots.append(event)
        for writer, is_own in [
            (self.by_seq.get(event.by, owner), True),
            *((self.by_seq.get(n), False) for n in event.beside),
        ]:
            for call in itertools.takewhile(lambda each: each is not run, writer.lineage() if writer else ()):
                if call.kind in ("model", "tool"):
                    call.changes.append((run, event, is_own))

    def _child(self, parent: Recorded | None, node: Recorded) -> Recorded:
        node.parent, node.resolve = parent, self.resolve
        (parent or self.top).children.append(node)
        self.by_seq[node.seq] = node
        return node

    def _start(self, event: events.Start, parent: Recorded | None) -> None:
        first = self.by_seq.get(event.retry_of)
        if event.is_tool and parent is not None:  # A replay meets it beside the model's request for it.
            event.kind, parent = "tool", parent.parent
        if event.kind == "function" and parent is not None:  # Tracing more or less is no change of behaviour.
            self.by_seq[event.seq] = parent
            self._functions[event.seq] = self._branch_of(event)
        elif first is not None:  # The program saw one call, with the last attempt's outcome.
            self.by_seq[event.seq], first.end = first, None
        elif parent is not None or event.kind == "run":
            node = self._child(parent, Recorded(event.seq, event.kind, event.name, event.time, event.args, start=event))
            node.branch = self._branch_of(event)
            node.is_on_side_branch = node.branch is not None or parent is None
            self._overlaps.began(node)
            if parent is not None and event.place:
                parent.placed.setdefault(event.place, []).append(node)

    def _branch_of(self, event: events.Start | events.Enter) -> int | None:
        return self._functions.get(event.call) if event.branch is None else event.branch

    def _held(self, event: events.Held, owner: Recorded) -> None:
        hold, node = event.hold, owner
        self._held_since[hold.id] = event.time
        if hold.kind == "idle":
            node = self._child(
                owner,
                Recorded(event.seq, "idle", " | ".join(sorted(hold.accepts)), event.time, {"prompt": hold.prompt}),
            )
            node.is_on_side_branch = True
            self.parked += [node] if hold.confirm or (hold.subject == "event" and hold.allows == ["send"]) else []
        # No stop point stands for a line, so what was done there is not done again.
        phase = "line" if hold.subject == "line" else hold.phase
        self._holds[hold.id] = self._held_at[event.call] = node, phase
        if owner.kind == "enter" and owner.parent is not None:  # What is done there is recorded in the call around it.
            self._held_at[owner.parent.seq] = node, phase
