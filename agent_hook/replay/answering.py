"""Gives a call or a wait what its counterpart got: in its turn, with its changes and the user's own edits."""

import functools
import time
import weakref
from typing import cast

from agent_hook.control.mailbox import current_task
from agent_hook.control.waiting import How, Verdict
from agent_hook.engine import answers
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.questions import Question
from agent_hook.engine.specs import Answer
from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import is_placeholder, leaves, untyped
from agent_hook.replay.account import Account
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.halting import Halts, Point, Stopped
from agent_hook.replay.interventions import repeat_interventions
from agent_hook.replay.matching import diverges
from agent_hook.replay.pacing import PATIENCE_SECONDS, Pacing, outlast
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording
from agent_hook.replay.state_changes import StateChanges
from agent_hook.replay.tools_in_replies import stop_before_each
from agent_hook.storage.replay_settings import Settings

NO_ANSWER = "the recording has no answer for it"


class Answering:
    def __init__(
        self, settings: Settings, recording: Recording, comparison: Comparison, halts: Halts, account: Account
    ) -> None:
        self.count = 0
        self.pacing = Pacing()
        self.changes = StateChanges(comparison, follows_recording=not settings.live_model)
        self._settings, self._recording, self._halts, self._account = settings, recording, halts, account
        self._unsettled: weakref.WeakKeyDictionary[Call, Recorded] = weakref.WeakKeyDictionary()
        """Streams, and calls that wait to be cancelled, whose changes to the state are still to be made."""

    def answer(self, point: Point, recorded: Recorded) -> Flow[Verdict]:
        call, end, began = point.call, recorded.end, time.monotonic()
        if recorded.is_observed:
            raise Refused(
                "the recording has only what the model was told of it; record again, now that it is decorated"
            )
        for inner in recorded.descendants():
            inner.is_met = inner.is_done = True
        self.repeat(recorded, point, is_answered=True)
        if end is not None and end.status == "aborted":
            return Verdict("abort")
        self.changes.owe(recorded, call)
        if end is not None and end.status == "cancelled" and not end.answer:
            yield from self._make_changes(recorded, call, began)
            yield outlast(recorded, self._recording.exit)
        if end is None or (end.status in ("cancelled", "unfinished") and not end.answer):
            divergence = diverges("dry", f"the recording has run dry: {recorded.title} never finished in it", recorded)
            yield from self._halts.diverge(point, divergence, cannot_take=NO_ANSWER)
            raise Stopped(None)
        answer = answers.revive_answer(call, recorded.resolve(end.result), recorded.answer, end.error)
        answer.usage = end.usage
        if not self._settings.live_model:
            if _lets_others_run(point):
                yield from self.pacing.wait_for_starts(recorded, lambda: _is_anything_held(call))
            yield from self.pacing.wait_for_turn(recorded, began)
            yield from self._wait_for_other_runs(point, recorded)
        yield from self._make_changes(recorded, call, began, answer)
        self.count += 1
        self._account.note_answered(call, recorded)
        return (yield from stop_before_each(call, recorded, point.mode)) or Verdict("answer", answer)

    def _wait_for_other_runs(self, point: Point, recorded: Recorded) -> Flow[None]:
        if _lets_others_run(point):
            yield from self.pacing.wait_for_other_runs(recorded, lambda: _is_anything_held(point.call))

    def _make_changes(self, recorded: Recorded, call: Call, began: float, answer: Answer | None = None) -> Flow[None]:
        self._unsettled[call] = recorded
        if recorded.is_streamed:
            return
        # Beside a nested run on a task of its own, the program may be changing the outer state.
        is_apart = any(each.is_on_side_branch and each.parent for each in recorded.lineage())
        if recorded.is_concurrent or recorded.was_cancelled or is_apart:
            is_lacking = functools.partial(self.changes.are_lacking, recorded, call)
            yield from self.pacing.wait_for_program(recorded, began, is_lacking, lambda: _is_anything_held(call))
        del self._unsettled[call]
        self.changes.make(recorded, call, answer)

    def settle(self, call: Call) -> None:
        """Makes the changes that it still owes. Raises `Refused`."""
        if recorded := self._unsettled.pop(call, None):
            self.changes.make(recorded, call)

    def let_end(self, point: Point, recorded: Recorded) -> Flow[None]:
        """A step or a run, which really ran, ends in its turn too."""
        yield from self.pacing.wait_for_turn(recorded)
        yield from self._wait_for_other_runs(point, recorded)
        self.changes.catch_up(point.call, recorded.end_seq, ending=recorded)

    def answer_wait(self, point: Point, recorded: Recorded, question: Question) -> Flow[Verdict | None]:
        released, name = recorded.released, recorded.name
        if released is None or released.how == "withdrawn":
            if released is not None:
                yield outlast(recorded, self._recording.exit)
            divergence = diverges("dry", f"the recording has run dry: nobody answered the wait for {name}", recorded)
            yield from self._halts.diverge(point, divergence, cannot_take=NO_ANSWER)
            return None
        if released.event is None:
            return Verdict(cast(How, released.how))
        data = recorded.resolve(released.data)
        for path, leaf in leaves(data, (released.event,)):
            if is_placeholder(leaf):
                raise Refused(f"{format_path(path)} was redacted or not recorded whole")
        self.count += 1
        event = question.read(released.event, untyped(data))
        return Verdict("replay", (event, PATIENCE_SECONDS if released.how == "program" else 0.0))

    def repeat(self, recorded: Recorded, point: Point, *, is_answered: bool = False) -> Verdict | None:
        if not recorded.interventions or self._settings.live_model:
            return None
        site = CallSite(point.call, point.stop())
        return repeat_interventions(recorded, point.phase, site, is_answered=is_answered)


def _lets_others_run(point: Point) -> bool:
    """False where a wait would block the loop that they run on."""
    return point.mode == "awaiting" or current_task() is None


def _is_anything_held(call: Call) -> bool:
    return any(each.hold.kind == "hold" for each in list(call.session.gate.control.holds.values()))
