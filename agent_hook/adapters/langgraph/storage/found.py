"""What a recorded program first found in its storage. The recording and the replay both file it under one key."""

import collections
import hashlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agent_hook.process import switch
from agent_hook.protocol.events import Found
from agent_hook.protocol.values import Json

if TYPE_CHECKING:
    from agent_hook.process.session import Session
    from agent_hook.replay.recording import Recording

_MOST_KEPT = 10_000
_noted: set[tuple[int, int | None, str]] = set()
_before_session: collections.deque[tuple[Found, float]] = collections.deque()


def key_of(real: Any, *place: Any) -> str:
    """The place is given as a digest, since a thread's id or an item's key may be a secret."""
    return f"{type(real).__name__}:{hashlib.sha256(repr(place).encode()).hexdigest()[:24]}"


def note(key: str, describe: Callable[[], Json], detail: str = "") -> None:
    """Records a place once in each outermost run, because any run can be replayed alone."""
    session = switch.started_session()
    call = session.open_call() if session else None
    run = call.run_record.with_enclosing_runs()[-1].id if call else None
    if (id(session), run, key + detail) in _noted:
        return
    if len(_noted) >= _MOST_KEPT:
        _noted.clear()
    _noted.add((id(session), run, key + detail))
    if session is not None:
        _write_early_notes(session)
        session.journal.write(Found(call=run, key=key, data=describe()))
    elif len(_before_session) < _MOST_KEPT:
        _before_session.append((Found(key=key, data=describe()), time.time()))


def _write_early_notes(session: "Session") -> None:
    while _before_session:
        session.journal.write(*_before_session.popleft())


class Beginning:
    """The storage as the replayed part of a recording found it."""

    def __init__(self, recording: "Recording") -> None:
        runs = recording.top.children
        is_whole = all(
            each in runs or each.is_by_hand for each in recording.by_seq.values() if each.parent is recording.top
        )
        first = min(runs, key=lambda run: run.seq, default=None)
        self.time = first.time if first else recording.ended
        self.notes: dict[str, list[Found]] = {}
        for each in recording.found:
            if is_whole or first is None or each.seq > first.seq:
                self.notes.setdefault(each.key, []).append(each)
