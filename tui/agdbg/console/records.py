"""`lineage` of a pipeline's record: its way through the actions, and through the records that it became."""

from dataclasses import dataclass

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply
from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.text.safe import styled
from agdbg.text.summaries import mark, summary
from agdbg.text.values import preview
from agent_hook.errors import Refused
from agent_hook.protocol.records import RECORD_CALL, RECORD_ID, short_id
from agent_hook.protocol.values import ABSENT, Json

_MOST_IDS_LISTED = 5
_LINKS = ("made_from", "merged_with", "into")


@dataclass(frozen=True)
class Passage:
    entry: Entry
    step: Entry
    args: dict[str, Json]

    @property
    def record(self) -> str:
        return str(self.args[RECORD_ID])

    def linked(self, link: str) -> list[str]:
        ids = self.args.get(link)
        return list(map(str, ids)) if isinstance(ids, list) else []


def passages_in(history: History) -> list[Passage]:
    return [
        Passage(entry, entry.parent, args)
        for entry in history.entries
        if entry.kind == "function" and entry.name.startswith(RECORD_CALL) and entry.parent
        if RECORD_ID in (args := Payload(history, entry).args)
    ]


def record_named(passages: list[Passage], prefix: str) -> str | None:
    found = sorted({each.record for each in passages if each.record.lower().startswith(prefix.lower())})
    if len(found) > 1 and prefix not in found:
        raise Refused(f"the ids of {len(found)} records start with {prefix}: {_listed(found)}")
    return found[0] if found else None


def _way_of(passages: list[Passage], record: str) -> list[Passage]:
    """Back to what it was split from, and on through what it went into; but not into their other parts."""
    on_the_way, earlier, later = set(), {record}, {record}
    for passage in reversed(passages):
        if passage.record in earlier:
            on_the_way.add(passage.entry)
            earlier.update(passage.linked("made_from"))
    for passage in passages:
        if not later.isdisjoint([passage.record, *passage.linked("made_from"), *passage.linked("merged_with")]):
            on_the_way.add(passage.entry)
            later.add(passage.record)
    return [passage for passage in passages if passage.entry in on_the_way]


def follow_record(debugger: Debugger, passages: list[Passage], record: str) -> Reply:
    history, way = debugger.source.history, _way_of(passages, record)
    width = max(len(passage.step.name) for passage in way)
    lines, data = [styled(("record ", "dim"), (record, "bold"))], []
    for passage in way:
        entry, payload, calls = passage.entry, Payload(history, passage.entry), _calls_for(history, passage)
        lines.append(_line(history, passage, payload, width))
        lines += [styled((f"{call.seq:>5} ", "dim"), " " * (width + 4), summary(history, call, 60)) for call in calls]
        data.append(
            {
                "seq": entry.seq,
                "action": passage.step.name,
                **passage.args,
                "outcome": payload.error.type if payload.error else "success",
                "reason": payload.error.message if payload.error else None,
                "output": None if payload.result is ABSENT else payload.result,
                "calls": [call.seq for call in calls],
            }
        )
    debugger.matches = [(passage.entry, passage.entry.seq) for passage in way]
    return Reply(lines, data)


def _calls_for(history: History, passage: Passage) -> list[Entry]:
    """A folder's calls are inside the record's passage. A live run's come before it is known."""
    return [
        call
        for call in (*passage.step.children, *passage.entry.children)
        if call.kind in ("model", "tool")
        if passage.record in (ids if isinstance(ids := Payload(history, call).args.get(RECORD_ID), list) else [ids])
    ]


def _line(history: History, passage: Passage, payload: Payload, width: int) -> Text:
    entry, error = passage.entry, payload.error
    facts = [(f"  {link.replace('_', ' ')} {_listed(ids)}", "blue") for link in _LINKS if (ids := passage.linked(link))]
    if error is not None:
        facts.append((f"  {error.type}: {error.message[:200]}", "red" if entry.status == "error" else "yellow"))
    elif payload.result not in (None, ABSENT):
        facts.append((f"  + {preview(payload.result, 100)}", "green"))
    head = (f" {passage.step.name:<{width}}", "bold"), f"  {short_id(passage.record)}"
    return styled((f"{entry.seq:>5} ", "dim"), mark(history, entry, entry.status), *head, *facts)


def _listed(records: list[str]) -> str:
    more = f" +{len(records) - _MOST_IDS_LISTED}" if len(records) > _MOST_IDS_LISTED else ""
    return ", ".join(map(short_id, records[:_MOST_IDS_LISTED])) + more
