"""What an adapter may learn from the recording that is being replayed, beyond the answers to its calls.

A program's own storage, such as a database of conversations, has moved on by the time of a replay. So an adapter
`note`s what each read found, and in a replay builds a copy of that storage from the `beginning`.
"""

import collections
import functools
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_hook.capture.walk import capture
from agent_hook.engine import hosting, placing
from agent_hook.engine.approvals import Interrupt
from agent_hook.engine.calls import Host
from agent_hook.engine.questions import Event, Question
from agent_hook.kit import unseen
from agent_hook.kit.handles import RunHandle
from agent_hook.kit.values import revive
from agent_hook.process import switch
from agent_hook.protocol.events import Found
from agent_hook.protocol.values import Json, same
from agent_hook.shield import shielded
from agent_hook.storage.home import REPLAY_FILE
from agent_hook.unguarded import off_the_loop

if TYPE_CHECKING:
    from agent_hook.replay.recording import Recording
    from agent_hook.replay.replayer import Replayer
    from agent_hook.replay.verdict import Topic

__all__ = ["Beginning", "Found", "beginning", "late_answers", "note", "off_the_loop", "tell"]

_MOST_KEPT = 10_000
_noted: set[tuple[int, int | None, str]] = set()
_before_session: collections.deque[tuple[Found, float]] = collections.deque()
_beginnings: "weakref.WeakKeyDictionary[Replayer, Beginning]" = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def note(key: str, describe: Callable[[], Json], detail: str = "") -> None:
    """Records what was found at a place, once for each `detail` in each outermost run, as any can be replayed alone.

    The key is recorded as it is, so it must hold no secret.
    """
    session = hosting.started
    call = placing.open_call(session) if session else None
    run = call.run_record.with_enclosing_runs()[-1].id if call else None
    if (id(session), run, key + detail) in _noted:
        return
    if len(_noted) >= _MOST_KEPT:
        _noted.clear()
    _noted.add((id(session), run, key + detail))
    if session is not None:
        while _before_session:
            session.journal.write(*_before_session.popleft())
        session.journal.write(Found(call=run, key=key, data=describe()))
    elif len(_before_session) < _MOST_KEPT:
        _before_session.append((Found(key=key, data=describe()), time.time()))


class Beginning:
    """The program's storage as the replayed part of a recording found it."""

    def __init__(self, replayed: "Recording | None") -> None:
        """Without a recording, it is the storage as it is now."""
        self.time = math.inf
        self.notes: dict[str, list[Found]] = {}
        """By key, the earliest first."""
        self.copies: dict[object, Any] = {}
        """A place for the adapters' copies of the storage, which then last as long as the replay."""
        if replayed is None:
            return
        runs = replayed.top.children
        outermost = (each for each in replayed.by_seq.values() if each.parent is replayed.top)
        is_whole = all(each in runs or each.is_by_hand for each in outermost)
        first = min(runs, key=lambda run: run.seq, default=None)
        self.time = first.time if first else replayed.ended
        for each in replayed.found:
            if is_whole or first is None or each.seq > first.seq:
                self.notes.setdefault(each.key, []).append(each)


def beginning() -> Beginning | None:
    """One object throughout a replay or a fork, and otherwise None."""
    if (replay := replayer()) is None:
        return None
    with _lock:
        if replay not in _beginnings:
            _beginnings[replay] = Beginning(replay.recording)
        return _beginnings[replay]


def replayer() -> "Replayer | None":
    """A program may use its storage before its first run, which is what otherwise starts the session."""
    return _replayer_of(hosting.started or (switch.session() if _is_launched_to_replay() else None))


def tell(topic: "Topic", text: str) -> None:
    """Adds to the verdict, once. A fork has no verdict, so there it is said at once."""
    if (replayer := _replayer_of(hosting.started)) is not None:
        replayer.notes.add_once(topic, text)
        if replayer.is_live or replayer.settings.live_from is not None:
            unseen.tell(f"{topic}: {text}")


@functools.cache
def _is_launched_to_replay() -> bool:
    return "AGDBG_LAUNCH" in os.environ and Path(os.environ["AGDBG_LAUNCH"], REPLAY_FILE).exists()


def _replayer_of(session: Host | None) -> "Replayer | None":
    if session is None or session.answers is None:
        return None
    from agent_hook.replay.replayer import Replayer  # A process that only listens does not load it.

    return session.answers if isinstance(session.answers, Replayer) else None


def late_answers(run: RunHandle, interrupts: Sequence[Interrupt]) -> list[Event | None]:
    """What the user sent to each of these parked interrupts in the recording. Each answer is given once."""
    replayer = _replayer_of(run._call.session)
    return [_late_answer(replayer, run, each) if replayer else None for each in interrupts]


@shielded
def _late_answer(replayer: "Replayer", run: RunHandle, interrupt: Interrupt) -> Event | None:
    resolve, name, prompt = replayer.recording.resolve, " | ".join(sorted(interrupt.accepts)), capture(interrupt.prompt)
    waits = (each for each in replayer.parked_in(run._call) if each.name == name)
    wait = next((each for each in waits if same(resolve(each.args)["prompt"], prompt)), None)
    if wait is None:
        return None
    replayer.recording.parked.remove(wait)
    released, live_from = wait.released, replayer.settings.live_from or math.inf
    if not (released and released.event and released.how in ("send", "replay") and released.seq < live_from):
        return None
    return Question(interrupt.accepts).read(released.event, revive(resolve(released.data), None, (released.event,)))
