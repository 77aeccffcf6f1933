"""What the user did to a state machine at rest. No code waits there, so `kit.statecharts` asks for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from agent_hook.engine import states
from agent_hook.engine.calls import ActiveRun
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.scopes import stop_in
from agent_hook.protocol.events import Refusal, Released
from agent_hook.protocol.values import Json, is_whole, untyped
from agent_hook.replay.counterparts import Counterparts
from agent_hook.replay.interventions import repeat_interventions
from agent_hook.replay.matching import Matcher
from agent_hook.replay.pacing import PATIENCE_SECONDS
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording


@dataclass
class Sent:
    event: str
    data: Json
    take: Callable[[], bool]
    """True for the first who calls it, who must then send the event."""


class IdleMachineEvents:
    def __init__(self, recording: Recording, counterparts: Counterparts, matcher: Matcher, until: int | None) -> None:
        """`until` is where a fork goes live."""
        self._recording = recording
        self._counterparts = counterparts
        self._matcher = matcher
        self._until = float("inf") if until is None else until
        self._taken: set[int] = set()

    def next_rest(self, run: ActiveRun) -> Recorded | None:
        """The recorded rest that the machine has come to, if the user did anything in it."""
        with self._counterparts.lock:
            recorded = self._counterparts.find(run)
            for child in self._matcher.unmet(recorded) if recorded else ():
                if child.kind == "idle" and child.end_seq < self._until and (child.interventions or self._sends(child)):
                    return child
                if child.kind == "idle":
                    child.is_met = child.end_seq < self._until or child.released is None
                elif child.kind != "run" and not child.is_observed:
                    break
            return None

    def advance(self, rest: Recorded, run: ActiveRun, seconds: float) -> Sent | None:
        """Repeats the edits up to the next event, and returns that if it is due after so long a rest."""
        send = next(iter(self._sends(rest)), None)
        edits = [each for each in rest.interventions if send is None or each[1].seq < send.seq]
        rest.interventions = rest.interventions[len(edits) :]
        site = CallSite(run, stop_in(run, run.frame, "run", run.name, "at"))
        repeat_interventions(replace(rest, interventions=edits), "at", site, is_answered=False)
        if send is None or send.event is None:
            return None
        # The program may still be preparing the model for it.
        states.snapshot(run, run)
        is_ready = self._matcher.state_divergence(rest.run, send.seq, run.captured_state, "") is None
        if not is_ready and seconds < send.time - rest.time + PATIENCE_SECONDS:
            return None
        data = self._recording.resolve(send.data)
        if not is_whole(data):  # Its transition is then left over, which is a divergence.
            self._take(send.seq, rest)
            return None
        return Sent(send.event, untyped(data), lambda: self._take(send.seq, rest))

    def _sends(self, rest: Recorded) -> list[Refusal | Released]:
        last = [rest.released] if rest.released and rest.released.how in ("send", "replay") else []
        sends: list[Refusal | Released] = [*rest.refusals, *last]
        return [each for each in sends if each.seq not in self._taken]

    def _take(self, seq: int, rest: Recorded) -> bool:
        with self._counterparts.lock:
            is_first = seq not in self._taken
            self._taken.add(seq)
            rest.is_met = not (rest.interventions or self._sends(rest))
            return is_first
