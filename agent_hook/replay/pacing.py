"""A recorded answer is ready at once, but beside other threads or tasks its timing matters."""

import bisect
import time
from collections.abc import Callable

from agent_hook.engine.flow import Delay, Flow, Turn
from agent_hook.protocol.events import Exit
from agent_hook.replay.matching import is_optional
from agent_hook.replay.recorded import Recorded

_POLL_SECONDS = 0.002
_SETTLE_SECONDS = 0.01
_HANDOVER_SECONDS = 0.001
"""Far shorter, since all the calls of all the runs pay it one after another."""
_MOST_THAT_SETTLE = 100
_MOST_WAITS_IN_VAIN = 3
"""Then the runs are not side by side as they were: a server's requests may now come one at a time."""
# How long an answer waits for the calls that ended before it in the recording, and for the program's own `send`.
PATIENCE_SECONDS = 1.0
_LONGEST_CALL_SECONDS = 5.0
_LONGEST_LULL_SECONDS = 60.0
_LONGEST_DEADLINE_SECONDS = 300.0


class Pacing:
    def __init__(self) -> None:
        self._last_progress = 0.0
        self._waiting_for: dict[Recorded, list[Delay]] = {}
        self._waits_in_vain = 0
        self._in_turn: set[Recorded] = set()
        """The calls that are answered, and so end only after those that ended beside them."""

    def ended(self, recorded: Recorded) -> None:
        recorded.is_done, self._last_progress = True, time.monotonic()
        for delay in self._waiting_for.pop(recorded, ()):
            delay.cut_short()

    def wait_for_starts(self, recorded: Recorded, is_held: Callable[[], bool]) -> Flow[None]:
        """The calls that had begun by its end begin first, and so the program's own work on the way to them."""
        for other in recorded.begun_before_end:
            if other.is_met or is_optional(other) or self._waits_in_vain >= _MOST_WAITS_IN_VAIN:
                continue
            longest = _LONGEST_LULL_SECONDS if other.outermost.is_met else _LONGEST_CALL_SECONDS
            give_up = time.monotonic() + min(other.lull, longest) + PATIENCE_SECONDS
            while not other.is_met and time.monotonic() < give_up:
                self._last_progress = time.monotonic()  # Those that wait for this one go on waiting.
                yield Delay(_POLL_SECONDS)
            self._waits_in_vain += not (other.is_met or is_held())

    def wait_for_turn(self, recorded: Recorded, began: float = 0.0) -> Flow[None]:
        """Calls end in their recorded order: the next prompt often depends on it, and an end may cancel others."""
        is_call = recorded.kind in ("model", "tool")
        last = _last_to_end_before(recorded, recorded.outermost.ended_calls)
        earlier = self._still_to_end(recorded) if is_call else []
        if last is not None and not last.is_done and (recorded.is_concurrent or not is_call):
            earlier.append(last)
        to_begin = [each for each in _cancelled_after(recorded) if not each.is_met]
        yield from self._wait_for(earlier, to_begin, patience=_patience(recorded))
        if is_call and (parent := recorded.parent) is not None and parent.end_seq < recorded.end_seq:
            yield from self._last_as_recorded(recorded, began, until=lambda: parent.is_done)

    def _still_to_end(self, recorded: Recorded) -> list[Recorded]:
        """The calls that ended beside it, latest first, up to one that waits for all the rest itself."""
        calls, found = recorded.outermost.ended_calls, []
        for at in reversed(range(_count_ended_before(recorded, calls) if recorded.crowd else 0)):
            other = calls[at]
            if other.end_seq < recorded.seq:
                break
            if other.is_beside(recorded):
                found.append(other)
                if other in self._in_turn and other.seq < recorded.seq:
                    break
        self._in_turn.add(recorded)
        return found

    def wait_for_other_runs(self, recorded: Recorded, is_held: Callable[[], bool]) -> Flow[None]:
        """So do the calls of runs that overlap, and those runs. Each waits for the one before it."""
        last = _last_to_end_before(recorded, recorded.outermost.ended_among_neighbours)
        if last is None or last.outermost is recorded.outermost or recorded.kind == "step":
            return
        give_up = time.monotonic() + _patience(recorded)
        while self._waits_in_vain < _MOST_WAITS_IN_VAIN:
            self._waiting_for.setdefault(last, []).append(delay := Delay(PATIENCE_SECONDS / 4))
            if last.is_done:
                yield Delay(_HANDOVER_SECONDS)
                return
            if time.monotonic() > max(give_up, self._last_progress + PATIENCE_SECONDS):
                self._waits_in_vain += not is_held()
                self._last_progress = time.monotonic()  # Those that wait for this one go on waiting.
                return
            yield delay

    def wait_for_program(
        self, recorded: Recorded, began: float, is_lacking: Callable[[], bool], is_held: Callable[[], bool]
    ) -> Flow[None]:
        """A recording cannot tell who changed the state during a call, so the program gets to do its part first."""
        yield from self._last_as_recorded(recorded, began, until=lambda: not is_lacking())
        if not all(is_own for *_, is_own in recorded.changes) and is_lacking():
            yield from self._wait_for(_ended_beside(recorded), recorded.overlaps, is_held)

    def _wait_for(
        self,
        to_end: list[Recorded],
        to_begin: list[Recorded],
        is_held: Callable[[], bool] = bool,
        patience: float = PATIENCE_SECONDS,
    ) -> Flow[None]:
        began = time.monotonic()
        for awaited, is_end in (*((each, True) for each in to_end), *((each, False) for each in to_begin)):
            while not (awaited.is_done if is_end else awaited.is_met):
                now = time.monotonic()
                began = now if is_held() else began
                if (left := max(began + patience, self._last_progress + PATIENCE_SECONDS) - now) < 0:
                    return
                delay = Delay(left if is_end else _POLL_SECONDS)
                if is_end:
                    if awaited in self._in_turn:  # It gives up by itself, so this one need seldom look.
                        delay = Turn(max(left, now - began))
                    self._waiting_for.setdefault(awaited, []).append(delay)
                    if awaited.is_done:
                        break
                yield delay
        if others := to_end or to_begin:  # For the earlier one's caller to go on first.
            is_throng = others[0].crowd is not None and len(others[0].crowd.members) > _MOST_THAT_SETTLE
            yield Delay(_HANDOVER_SECONDS if is_throng else _SETTLE_SECONDS)

    def _last_as_recorded(self, recorded: Recorded, began: float, until: Callable[[], bool]) -> Flow[None]:
        took = _duration(recorded)
        # While it was held, the calls beside it went on.
        seconds = min(took if recorded.crowd else took - recorded.held_seconds, _LONGEST_CALL_SECONDS)
        while not until():  # At least once: finding the answer to a brief call can take longer than the call did.
            self._last_progress = time.monotonic()
            yield Delay(_SETTLE_SECONDS)
            if time.monotonic() - began >= seconds:
                return


def _duration(recorded: Recorded) -> float:
    return recorded.end.time - recorded.time if recorded.end else 0


def _patience(recorded: Recorded) -> float:
    """What ended before a call may have begun only at a timeout of the program's, which it must outlast again."""
    is_call = recorded.kind in ("model", "tool")
    return max(PATIENCE_SECONDS, _duration(recorded) - recorded.held_seconds if is_call else 0)


def _ended_beside(recorded: Recorded) -> list[Recorded]:
    return [each for each in recorded.overlaps if each.end_seq < recorded.end_seq]


def _count_ended_before(recorded: Recorded, calls: list[Recorded]) -> int:
    return bisect.bisect_left(calls, recorded.end_seq, key=lambda each: each.end_seq) if recorded.end else 0


def _last_to_end_before(recorded: Recorded, calls: list[Recorded]) -> Recorded | None:
    """Of those outside it."""
    count = _count_ended_before(recorded, calls)
    return next((calls[at] for at in reversed(range(count)) if recorded not in calls[at].lineage()), None)


def _cancelled_after(recorded: Recorded) -> list[Recorded]:
    """Calls that were under way at its end, and changed the state before they were cancelled."""
    cancelled = recorded.crowd.cancelled if recorded.crowd else ()
    return [each for each in cancelled if each.changes and each.is_beside(recorded)]


def outlast_polling(last_poll: Recorded) -> Delay:
    """For a deadline that fell between two polls. It is further off now, by the time that they took."""
    skipped = last_poll.time + _duration(last_poll) - last_poll.outermost.busy_since
    return Delay(min(skipped, _LONGEST_DEADLINE_SECONDS) + last_poll.lull + PATIENCE_SECONDS)


def outlast(recorded: Recorded, exit: Exit | None) -> Delay:
    """For the program's own timeout to strike again, where one ended the recorded call or wait.

    It may be a deadline for the whole run, which is far off now that the earlier calls took no time.
    """
    last = recorded.end or recorded.released
    seconds = (last.time - recorded.time if last else 0) + PATIENCE_SECONDS
    if recorded.was_cancelled and not (exit is not None and exit.error == "KeyboardInterrupt"):
        seconds += min(recorded.time - recorded.outermost.busy_since, _LONGEST_DEADLINE_SECONDS)
    return Delay(seconds)
