"""What became of each record at each action, worked out from the rows that agent-actions stores."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.protocol.events import Emit, End, Failure, Start
from agent_hook.protocol.records import FAILURES, RECORD_CALL, RECORD_ID, short_id
from agent_hook.protocol.values import Json, placeholder
from agent_hook.storage.journal import LineWriter
from agent_hook.storage.workflows.graph import Actions
from agent_hook.storage.workflows.states import RecordStates

WHOLE_ACTION = "__node__"
"""Stands for a record's id in a disposition that is about the action itself."""
STORE_VERSION = "storage_format_version"
_KNOWN_VERSIONS = ("1", "2", "3")
_OUTCOME_OF_STATE = {"processed": "success", "guard_skipped": "skipped", "cascade_skipped": "unprocessed"}
_DEAD_STATES = (*FAILURES, "cascade_skipped")


def version_problem(version: object) -> str | None:
    if version is None or str(version) in _KNOWN_VERSIONS:
        return None
    return f"has the unknown {STORE_VERSION} {version}; it is read as {_KNOWN_VERSIONS[-1]}, so parts may be missing"


class Row(Struct, rename={"state": "_state", "reason": "_tombstone_reason"}):
    """A stored record. Its `content` has a key for each action, though often only the last one's is stored."""

    source_guid: str | None = None
    content: Any = None
    state: str = "processed"
    reason: str | None = None
    parent_source_guid: str | None = None
    producer_source_guids: list[str] | None = None

    @property
    def namespaces(self) -> dict[str, Any]:
        return self.content if isinstance(self.content, dict) else {}


class Disposition(Struct):
    record_id: str
    disposition: str
    reason: str | None = None
    detail: str | None = None
    input: Row | None = None

    @property
    def explanation(self) -> str:
        return ": ".join(dict.fromkeys(text for text in (self.reason, self.detail) if text))


@dataclass
class Passage:
    """One record at one action."""

    record: str
    outcome: str
    reason: str = ""
    rows: list[Row] = field(default_factory=list)
    made_from: list[str] = field(default_factory=list)
    into: list[str] = field(default_factory=list)
    is_new: bool = False
    """The action made it, as by splitting another."""


class Ledger:
    def __init__(self, writer: LineWriter, actions: Actions) -> None:
        self.states = RecordStates(writer)
        self.staged: dict[str | None, Row] = {}
        self._writer = writer
        self._actions = actions

    def passages(
        self, action: str, rows: list[Row], dispositions: list[Disposition], begun: Iterable[str] = ()
    ) -> list[Passage]:
        """The records that the action took, then those that it made. `begun` may have no outcome yet."""
        found = {record: Passage(record, "unfinished") for record in begun}
        for number, row in enumerate(rows):
            record = row.source_guid or f"{number}@{action}"
            passage = found.setdefault(record, Passage(record, ""))
            passage.outcome, passage.reason = _OUTCOME_OF_STATE.get(row.state, row.state), row.reason or ""
            passage.rows.append(row)
            is_known = record in self.states or record in self.staged
            parents = row.producer_source_guids or ([] if is_known else [row.parent_source_guid or ""])
            passage.made_from += [parent for parent in parents if parent and parent != record]
            passage.is_new = not is_known and bool(passage.made_from or self._actions.needs.get(action))
        inputs = {}
        for each in dispositions:
            if each.record_id != WHOLE_ACTION:
                passage = found.setdefault(each.record_id, Passage(each.record_id, ""))
                passage.outcome, passage.reason = each.disposition, each.explanation or passage.reason
                passage.is_new &= bool(passage.made_from)
                inputs[each.record_id] = each.input
        for passage in found.values():
            for parent in found.keys() & passage.made_from:
                found[parent].into.append(passage.record)
            if passage.reason.startswith("guard_") and action in self._actions.guards:
                passage.reason += f" [{self._actions.guards[action]}]"
            if passage.record not in self.states:
                self._admit(action, passage, inputs.get(passage.record))
        return sorted(found.values(), key=lambda passage: passage.is_new)

    def _admit(self, action: str, passage: Passage, snapshot: Row | None) -> None:
        """Puts a record into the state as it was before the action."""
        rows = [row for row in (*passage.rows, snapshot, self.staged.get(passage.record)) if row]
        content = {name: value for row in rows for name, value in row.namespaces.items() if name != action}
        self.states.add(passage.record, {safe_text(name): capture(value) for name, value in content.items()})

    def begin(self, action: str, step: int, passage: Passage, when: float = 0.0) -> int:
        self.states.write(step, when)
        args: dict[str, Json] = {}
        if passage.made_from:
            args["made_from" if passage.is_new else "merged_with"] = capture(passage.made_from)
        if passage.into:
            args["into"] = capture(passage.into)
        if passage.outcome != "success":
            unrelated = self._actions.needs.keys() - self._actions.ancestors(action)
            args["input"] = {k: v for k, v in self.states.content(passage.record).items() if k not in unrelated}
        args[RECORD_ID] = safe_text(passage.record)
        name = RECORD_CALL + safe_text(short_id(passage.record))
        return self._writer.write(Start(call=step, kind="function", name=name, args=args), when)

    def produce(self, action: str, call: int, passage: Passage, when: float = 0.0) -> None:
        """Adds the record's output to the state, as the work of `call`. Where it has none, the reason stands in."""
        output, others = _output(action, passage), len(passage.into)
        if output is None:
            note = f"went into {others} other{'s' * (others > 1)}" if others else safe_text(passage.outcome)
            output = placeholder("opaque", note)
        self.states.update(passage.record, {safe_text(action): output})
        self.states.write(call, when)

    def end(self, action: str, call: int, passage: Passage, when: float = 0.0) -> None:
        outcome, end = safe_text(passage.outcome), End(call=call, result=_output(action, passage))
        if outcome != "success":
            end.status = "error" if outcome in FAILURES else outcome
            end.error = Failure(type=outcome, message=safe_text(passage.reason))
        self._writer.write(end, when)

    def total(self, step: int, passages: list[Passage], when: float = 0.0) -> dict[str, int]:
        """Records and returns how many went in, how many the next action can use, and what became of the others."""
        counts = {
            "in": sum(not passage.is_new for passage in passages),
            "out": sum(row.state not in _DEAD_STATES for passage in passages for row in passage.rows),
            **collections.Counter(safe_text(each.outcome) for each in passages if each.outcome != "success"),
        }
        self._writer.write(Emit(call=step, name="records", data=counts), when)
        return counts


def _output(action: str, passage: Passage) -> Json:
    outputs = [capture(row.namespaces.get(action, row.content)) for row in passage.rows]
    output = outputs[0] if len(outputs) == 1 else outputs or None
    return output if passage.outcome == "success" else output or None
