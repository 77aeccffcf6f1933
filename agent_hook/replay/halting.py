"""What a replay does at a divergence: fail, hold for the user, or go on because it was taken before."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from agent_hook.control.machine import Decision
from agent_hook.control.stops import Frame, Mode, Phase, Stop
from agent_hook.control.waiting import Verdict
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.scopes import stop_in
from agent_hook.errors import Refused
from agent_hook.protocol.events import Divergence
from agent_hook.protocol.values import Json
from agent_hook.replay.divergences import DivergenceSite
from agent_hook.replay.matching import diverges
from agent_hook.replay.recorded import Recorded
from agent_hook.storage.replay_settings import Settings


class Point:
    def __init__(self, call: Call, frame: Frame, phase: Phase, mode: Mode) -> None:
        self.call, self.frame, self.phase, self.mode = call, frame, phase, mode

    def stop(self) -> Stop:
        call = self.call
        return stop_in(call, self.frame, call.kind, call.name, self.phase)


class Stopped(Exception):
    """The user ended a divergence's hold in another way than `take`."""

    def __init__(self, verdict: Verdict | None) -> None:
        self.verdict = verdict


class Halts:
    def __init__(self, settings: Settings, fail: Callable[[Divergence], NoReturn] | None) -> None:
        self._settings = settings
        self._fail = fail
        self._taken = _Taken()

    def diverge(self, point: Point, divergence: Divergence, cannot_take: str | None = None) -> Flow[None]:
        """Returns if the replay is to go on regardless."""
        call = point.call
        if cannot_take is None and self._taken.covers(divergence, call):
            return
        divergence.call, divergence.is_taken = call.id, self._settings.live_from is not None and cannot_take is None
        call.session.journal.write(divergence)
        if self._fail is not None:
            self._fail(divergence)
        if not divergence.is_taken:
            stop = point.stop()
            site = DivergenceSite(call, stop, divergence, cannot_take)
            verdict = yield call.session.gate.open(
                stop, site, Decision(f"diverged: {divergence.message}"), mode=point.mode
            )
            if verdict.how != "take":
                raise Stopped(verdict)
        if not self._settings.live_model:
            self._taken.add(divergence, call)

    def stop_at_faults(
        self, point: Point, flow: Flow[Verdict | None], met: Mapping[Call, Recorded]
    ) -> Flow[Verdict | None]:
        """Whatever went wrong, the call must not run unasked. What strikes during a wait is the program's own."""
        call = point.call
        outcome: Any = None
        while True:
            try:
                waitable = flow.send(outcome)
            except StopIteration as stop:
                verdict: Verdict | None = stop.value
                return verdict
            except Stopped:
                raise
            except Exception as error:
                problem = str(error) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
                break
            outcome = yield waitable
        message = f"{call.kind} {call.name} cannot be replayed: {problem}"
        divergence = diverges("unusable", message, met.get(call))
        yield from self.diverge(point, divergence, cannot_take=problem)
        return None


class _Taken:
    """The differences that the user has accepted. An edited prompt is seen again in the state and in each later one."""

    def __init__(self) -> None:
        self._marks: set[tuple[str, ...]] = set()

    def add(self, divergence: Divergence, call: Call) -> None:
        self._marks.update(mark for change in divergence.changes for mark in _marks(change, call))

    def covers(self, divergence: Divergence, call: Call) -> bool:
        changes = divergence.changes
        return bool(changes) and all(not self._marks.isdisjoint(_marks(change, call)) for change in changes)


def _marks(change: Json, call: Call) -> list[tuple[str, ...]]:
    path, values = change["path"], json.dumps([change.get("recorded"), change.get("now")])
    if not path.startswith("args"):
        return [(path,), (path.rpartition(".")[2], values)]
    if call.kind == "tool":  # Each other input to a tool is another act.
        return [(call.name, path, values)]
    return [(call.name, path), (path.rpartition(".")[2], values)]
