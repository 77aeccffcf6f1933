"""Which rows have a duration to show."""

from agdbg.model.entries import Entry
from agdbg.model.history import History
from agdbg.model.payloads import Payload


def has_duration(history: History, entry: Entry) -> bool:
    """A step that was read from a checkpoint has only the time that reading it took."""
    if entry.kind == "step" and entry.run is not None and entry.run.by_hand:
        return Payload(history, entry).args.keys() != {"saved"}
    return history.is_timed and entry.status != "unfinished"
