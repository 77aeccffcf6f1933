"""Runs side by side may share a state, or a part of it. That then has the recorded values at other moments."""

import bisect
from typing import Any

from agent_hook.capture.scalars import capture_scalar
from agent_hook.capture.shapes import members_of
from agent_hook.engine import states
from agent_hook.engine.calls import ActiveRun
from agent_hook.protocol.changes import Change
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, same
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording

_SNAPSHOTS_NEARBY = 256
_MOST_OBJECTS = 1024


class SharedStates:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._users: dict[int, tuple[Any, set[Recorded]]] = {}
        """By identity. Each object is kept, or a later run's own could get its address."""

    def note(self, run: ActiveRun, recorded: Recorded) -> None:
        for part in _parts(run).values() if recorded.outermost.has_neighbours else ():
            known = self._users[id(part)] = self._users.pop(id(part), (part, set()))
            known[1].add(recorded.outermost)
        for oldest in list(self._users)[:-_MOST_OBJECTS] if len(self._users) > 2 * _MOST_OBJECTS else ():
            self._users.pop(oldest, None)

    def explains(self, run: ActiveRun, seq: float, change: Change) -> bool:
        parts, path = _parts(run), change.path[1:]
        holders = [parts[place] for place in ((), path[:1]) if place in parts]
        if not any(len(self._users.get(id(each), (None, ()))[1]) > 1 for each in holders):
            return False
        snapshots = self._recording.snapshots
        at = bisect.bisect(snapshots, seq, key=lambda each: each.seq)
        nearby = snapshots[max(0, at - _SNAPSHOTS_NEARBY) : at + _SNAPSHOTS_NEARBY]
        nearby.sort(key=lambda each: abs(each.seq - seq))
        return any(same(lookup(self._recording.resolve(each.state), path), change.new) for each in nearby)


def _parts(run: ActiveRun) -> dict[tuple[Any, ...], Any]:
    """The state and its members, by their paths. A graph's state is its own."""
    if run.state is None or not run.is_changed_in_place:
        return {}
    state = states.live_state(run)
    members = members_of(state)
    named = list(members.items()) if isinstance(members, dict) else []
    return {(): state} | {(key,): member for key, member in named if capture_scalar(member) is ABSENT}
