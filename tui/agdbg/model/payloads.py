"""What an entry holds, decoded on demand, and the scope that expressions see at it."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from agdbg.model.branches import moment_seen
from agdbg.model.entries import CALL_KINDS, NOW, Entry, Run
from agdbg.model.history import History
from agent_hook.control.expressions import NAMES
from agent_hook.control.spending import spending_scope
from agent_hook.control.undecidable import Unknown
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.values import ABSENT, Json

ENTRY_NAMES = (*NAMES, "kind", "status", "seq", "duration", "within")
_UNTIMED = Unknown("this trace has no times")


class Payload:
    def __init__(self, history: History, entry: Entry) -> None:
        self.entry = entry
        self._store = history.store
        self.finding = history.findings.get(entry)

    @functools.cached_property
    def first(self) -> Any:
        """The event that made the entry. None for an entry that no line holds."""
        return self._store.event(self.entry.offset) if self.entry.offset >= 0 else None

    @functools.cached_property
    def last(self) -> Any:
        return None if self.entry.end_offset is None else self._store.event(self.entry.end_offset)

    def field(self, name: str) -> Json:
        return self._store.resolve(getattr(self.first, name, None))

    @functools.cached_property
    def args(self) -> dict[str, Json]:
        """As the call got them: with the edits that were made before it ran."""
        args = self.field("args")
        for child in self.entry.children if self.entry.changed_by_hand else ():
            if child.kind == "intervention" and (edited := self._store.event(child.offset).args) is not None:
                args = self._store.resolve(edited)
        return args if isinstance(args, dict) else {} if args is None else {"input": args}

    @functools.cached_property
    def result(self) -> Json:
        if self.last is None:
            return ABSENT
        if self.entry.kind == "idle":
            return self._store.resolve(self.last.data)
        return ABSENT if self.last.error and self.last.result is None else self._store.resolve(self.last.result)

    @functools.cached_property
    def outcome(self) -> Json:
        """The result, or else the text that it has streamed."""
        return self.streamed()[0] if self.result is ABSENT and self.entry.chunks else self.result

    @property
    def error(self) -> Failure | None:
        return getattr(self.last, "error", None) or getattr(self.first, "error", None)

    @property
    def usage(self) -> Usage | None:
        return getattr(self.last, "usage", None)

    @property
    def where(self) -> str | None:
        return getattr(self.first.hold if self.entry.kind == "idle" else self.first, "where", None)

    def streamed(self, last: int | None = None) -> tuple[str, list[Json]]:
        """The text and the other chunks so far, or only those of the `last` few chunks."""
        chunks = [self._store.event(offset) for offset in (self.entry.chunks or [])[-last if last else 0 :]]
        return "".join(each.text for each in chunks), [self._store.resolve(c.value) for c in chunks if not c.text]

    def contents(self) -> dict[str, Json]:
        """Everything in the entry that can be searched or copied."""
        found: dict[str, Json] = {}
        if self.entry.kind in CALL_KINDS:
            found["args"] = self.args
        elif self.finding is not None:
            found["message"] = self.finding.message
        elif self.entry.kind == "idle":
            found["prompt"] = self._store.resolve(self.first.hold.prompt)
            found["event"] = self.last and self.last.event
        else:
            names = ("event", "cause", "active", "data", "message", "subject", "before", "after", "fields")
            found = {name: value for name in names if (value := self.field(name)) not in (None, "")}
        if self.outcome is not ABSENT:
            found["result"] = self.outcome
        if self.error is not None:
            found["error"] = {"type": self.error.type, "message": self.error.message}
        return found


class Scope(Mapping[str, Json]):
    """The names of an expression at a moment. Each is looked up only if it is used."""

    def __init__(self, history: History, run: Run | None, entry: Entry | None, seq: int, now: float) -> None:
        self._history, self._run, self._entry, self._seq, self._now = history, run, entry, seq, now
        self._payload = Payload(history, entry) if entry else None

    def __iter__(self) -> Iterator[str]:
        return iter(ENTRY_NAMES)

    def __len__(self) -> int:
        return len(ENTRY_NAMES)

    def __getitem__(self, name: str) -> Json:
        value = self._of_entry(name)
        value = self._of_run(name) if value is ABSENT else value
        if value is ABSENT:
            raise KeyError(name)
        return value

    def _of_entry(self, name: str) -> Json:
        entry, payload = self._entry, self._payload
        if entry is None or payload is None:
            return ABSENT
        match name:
            case "name" | "kind" | "status" | "seq":
                return getattr(entry, name)
            case "duration":
                return entry.worked(self._now) if self._history.is_timed else _UNTIMED
            case "within":
                return [each.seq for each in entry.lineage()]
            case "args":
                return payload.args if entry.kind in CALL_KINDS else ABSENT
            case "result":
                return payload.result
            case "error":
                return payload.error and {"type": payload.error.type, "message": payload.error.message}
        return ABSENT

    def _of_run(self, name: str) -> Json:
        run, seq = self._run, self._seq
        if run is None:
            return ABSENT
        match name:
            case "state":
                return self._history.state(run, moment_seen(run, self._entry, seq))
            case "run":
                return {"name": run.name, "thread_id": run.thread_id}
            case "tokens" | "cost":
                return spending_scope(run.spending(seq))[name]
            case "elapsed" if not self._history.is_timed:
                return _UNTIMED
            case "steps" | "model_calls" | "tool_calls":
                return run.total(name, seq)
            case "steps_since_new_tool":
                return run.total("steps", seq) - run.total("steps_before_new_tool", seq)
            case "elapsed":
                if seq != NOW and self._entry is not None:
                    return self._entry.time - run.entry.time
                return run.entry.seconds + run.entry.waited if run.entry.end_seq else self._now - run.entry.time
        return ABSENT
