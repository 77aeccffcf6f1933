"""A recorded answer is ready at once, but beside other threads or tasks its timing matters."""

import time
from collections.abc import Callable

from agent_hook.replay.flow import Delay, Flow
from agent_hook.replay.recording import Recorded

_POLL_SECONDS = 0.002
_SETTLE_SECONDS = 0.01
# How long an answer waits for the calls that ended before it in the recording, and for the program's own `send`.
PATIENCE_SECONDS = 1.0
# A recorded duration includes the time spent at holds.
_LONGEST_CALL_SECONDS = 5.0


class Pacing:
    def __init__(self) -> None:
        self._last_progress = 0.0

    def ended(self, recorded: Recorded) -> None:
        recorded.is_done, self._last_progress = True, time.monotonic()

    def wait_for_turn(self, recorded: Recorded) -> Flow[None]:
        """Parallel calls end in their recorded order, because the next prompt often depends on it."""
        earlier = [each for each in recorded.overlaps if each.end_seq < recorded.end_seq and each.kind != "step"]
        last = recorded.follows
        if last is not None and not last.is_done and recorded.is_concurrent:
            earlier.append(last)
        yield from self._wait_for(earlier)

    def wait_to_end(self, recorded: Recorded) -> Flow[None]:
        """The end of a step or run may cancel others, as a guardrail's does: not those that it outlasted."""
        last = recorded.outlasts
        if last is not None and not last.is_done and recorded not in last.lineage():
            yield from self._wait_for([last])

    def _wait_for(self, earlier: list[Recorded]) -> Flow[None]:
        began = time.monotonic()
        while not all(each.is_done for each in earlier):
            if time.monotonic() - max(began, self._last_progress) > PATIENCE_SECONDS:
                return
            yield Delay(_POLL_SECONDS)
        if earlier:
            yield Delay(_SETTLE_SECONDS)  # For the earlier one's caller to go on first.

    def last_as_recorded(self, recorded: Recorded, began: float, until: Callable[[], bool]) -> Flow[None]:
        seconds = min(recorded.end.time - recorded.time if recorded.end else 0, _LONGEST_CALL_SECONDS)
        while not until() and time.monotonic() - began < seconds:
            self._last_progress = time.monotonic()
            yield Delay(_SETTLE_SECONDS)


def outlast(recorded: Recorded) -> Delay:
    """For the program's own timeout to strike again, where one ended the recorded call or wait."""
    last = recorded.end or recorded.released
    return Delay((last.time - recorded.time if last else 0) + PATIENCE_SECONDS)
