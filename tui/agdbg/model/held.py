"""Rebuilds a prompt of which the provider held the earlier part, from the calls before it in the recording."""

from dataclasses import dataclass, field

from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agent_hook.protocol.held import continued, link_of, links_to, loses_instructions
from agent_hook.protocol.values import Json

_MOST_EVENTS_SEARCHED = 20_000


@dataclass
class WholeRequest:
    args: dict[str, Json]
    previous: Entry | None = None
    """The call that it continues."""
    notes: list[str] = field(default_factory=list)


def whole_request(history: History, entry: Entry, args: dict[str, Json]) -> WholeRequest:
    """`args` are those of the model call `entry`."""
    if (link := link_of(args)) is None:
        return WholeRequest(args)
    chain: list[Payload] = []
    while link is not None and (found := _call_with(history, link, chain[-1].entry if chain else entry)):
        chain.append(found)
        link = link_of(found.args)
    notes = [f"what the provider already held as {link}, if anything, is not in this recording"] if link else []
    if not chain:
        return WholeRequest(args, notes=notes)
    whole = chain[-1].args
    for earlier, later in zip(reversed(chain), [*(each.args for each in reversed(chain[:-1])), args], strict=True):
        whole = continued(whole, earlier.result, later)
    notes.insert(0, f"held by the provider, and rebuilt from the calls since {chain[-1].entry.seq}")
    if lost := next((each for each in chain if loses_instructions(each.args, args)), None):
        notes.append(f"the instructions of call {lost.entry.seq} are not carried over: the model did not see them here")
    if edited := next((each for each in chain if each.entry.changed_by_hand), None):
        notes.append(f"call {edited.entry.seq} was changed by hand; the provider keeps only its own reply to it")
    return WholeRequest(whole, chain[0].entry, notes)


def _call_with(history: History, link: str, before: Entry) -> Payload | None:
    """It may lie in another run, since each turn of a chat can be a run of its own."""
    for seq in range(before.seq - 1, max(0, before.seq - _MOST_EVENTS_SEARCHED), -1):
        entry = history.entry(seq)
        if entry is not None and entry.kind == "model" and entry.status == "ok":
            payload = Payload(history, entry)
            if link in links_to(payload.args, payload.result):
                return payload
    return None
