"""Finds the recorded counterpart of what the program is about to do: by parent, name and input."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from agent_hook.control.branch import Branch
from agent_hook.protocol.changes import Change
from agent_hook.protocol.events import Divergence
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import ABSENT, Json, same
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording

if TYPE_CHECKING:
    from agent_hook.engine.calls import ActiveRun

_MOST_CHANGES_SHOWN = 20
_SHORTEST_PAUSE_SECONDS = 0.05
Wanted: TypeAlias = tuple[str, str, Json]
"""The kind, name and input of a call."""


@dataclass
class Match:
    recorded: Recorded | None
    """With a divergence, the nearest one: what `take` would use."""
    divergence: Divergence | None = None


def diverges(kind: str, message: str, recorded: Recorded | None = None, found: Iterable[Change] = ()) -> Divergence:
    listed = [
        {"path": format_path(change.path)}
        | {k: v for k, v in (("recorded", change.old), ("now", change.new)) if v is not ABSENT}
        for change in itertools.islice(found, _MOST_CHANGES_SHOWN)
    ]
    return Divergence(kind=kind, message=message, entry=recorded.seq if recorded else None, changes=listed)


class Matcher:
    def __init__(self, recording: Recording, comparison: Comparison) -> None:
        self._recording = recording
        self._comparison = comparison
        self._unmet_from: dict[Recorded, int] = {}
        self._last_taken: dict[tuple[Recorded, int], Recorded] = {}
        """By parent, and by the program's thread or task."""
        self._first_on_a_thread: dict[tuple[str, str, int], Recorded] = {}

    def unmet(self, parent: Recorded) -> Iterable[Recorded]:
        start = self._unmet_from.get(parent, 0)
        while start < len(parent.children) and parent.children[start].is_met:
            start += 1
        self._unmet_from[parent] = start
        return (parent.children[at] for at in range(start, len(parent.children)) if not parent.children[at].is_met)

    def _due(self, parent: Recorded) -> Iterator[Recorded]:
        """What may come next: a call's own calls in their recorded order, those of its threads and tasks in any."""
        for each in self.unmet(parent):
            yield each
            if not (each.is_on_side_branch or each.crowd or is_optional(each) or parent.may_lack_main_branch):
                return

    def take(self, parent: Recorded, wanted: Wanted, branch: Branch) -> Match:
        last = self._last_taken.get((parent, branch.id))
        match = (last and self._going_back(last, *wanted)) or self._own(parent, wanted, branch)
        match = match or self.match(parent, *wanted)
        if match.recorded is not None and match.divergence is None and _is_in_line(match.recorded):
            self._last_taken[parent, branch.id] = match.recorded
        return match

    def _own(self, parent: Recorded, wanted: Wanted, branch: Branch) -> Match | None:
        """Of equal calls on several threads, each thread gets the one that it made."""
        kind, name, args = wanted
        waiting = parent.placed.get(branch.place, [])
        while waiting and waiting[0].is_met:
            del waiting[0]

        def is_alike(each: Recorded) -> bool:
            return (each.kind, each.name) == (kind, name) and not self.input_differences(each, args)

        for each in self._due(parent) if waiting and is_alike(waiting[0]) else ():
            if each is waiting[0]:
                return Match(each)
            if not branch.may_overtake(each.place) and is_alike(each):
                break
        return None

    def has_twin(self, taken: Recorded) -> bool:
        """Whether another thread made an equal call with another result, so that only their places told them apart."""
        if not (taken.place or taken.run.place):
            return False
        key = taken.kind, taken.name, hash(repr(taken.resolve(taken.args)))
        first = self._first_on_a_thread.setdefault(key, taken)
        if (first.place, first.run.place) == (taken.place, taken.run.place) or not (first.end and taken.end):
            return False
        return not same(first.resolve(first.end.result), taken.resolve(taken.end.result))

    def _going_back(self, last: Recorded, kind: str, name: str, args: Json) -> Match | None:
        """A worker may take over another's next task, but never turns to a call that it has passed over."""
        parent = last.parent or self._recording.top

        def is_alike(each: Recorded) -> bool:
            is_named = (each.kind, each.name, each.branch) == (kind, name, last.branch)
            return is_named and _is_in_line(each) and not self.input_differences(each, args)

        earlier = itertools.takewhile(lambda each: each.seq < last.seq, self.unmet(parent))
        passed = next((each for each in earlier if each.end_seq < last.seq and is_alike(each)), None)
        if passed is None:
            return None
        if later := next((each for each in self.unmet(parent) if each.seq > last.seq and is_alike(each)), None):
            return Match(later)
        message = f"the program is at {passed.title} after {last.title}, but the recording has it before"
        return Match(passed, diverges("call", message, passed))

    def match(self, parent: Recorded, kind: str, name: str, args: Json) -> Match:
        nearest: tuple[int, Recorded, list[Change]] | None = None
        expected = alike = None
        for candidate in self._due(parent):
            expected = expected or (None if candidate.is_observed else candidate)
            if (candidate.kind, candidate.name) == (kind, name):
                found = self.input_differences(candidate, args)
                if not found:
                    return Match(candidate)
                if kind == "step" and candidate.crowd:  # What it is given beside others may depend on timing.
                    alike = alike or candidate
                if nearest is None or len(found) < nearest[0]:
                    nearest = len(found), candidate, found
        taken_over = (
            each for peer in parent.peers for each in self._due(peer) if (each.kind, each.name) == (kind, name)
        )
        if from_peer := next((each for each in taken_over if not self.input_differences(each, args)), None):
            return Match(from_peer)
        title = f"{kind} {name}"
        if nearest is not None:
            _, recorded, found = nearest
            if alike is not None:
                return Match(recorded)
            return Match(recorded, diverges("input", f"the input of {title} differs", recorded, found))
        if expected is None:
            return Match(None, diverges("dry", f"the recording has run dry: it has nothing for {title}"))
        later = next((each for each in self.unmet(parent) if (each.kind, each.name) == (kind, name)), None)
        return Match(
            later, diverges("call", f"the program is at {title}, but the recording at {expected.title}", expected)
        )

    def match_anywhere(self, kind: str, name: str, args: Json) -> Match:
        """Beside a live model, a tool call may come at any point, and more than once. An answer is used once."""
        named = [each for each in self._recording.top.descendants() if (each.kind, each.name) == (kind, name)]
        named = [each for each in named if kind != "idle" or not each.is_met]
        compared = [(self.input_differences(each, args), each) for each in named]
        if not compared:
            return Match(None, diverges("miss", f"the recording has no {kind} {name}"))
        found, recorded = min(compared, key=lambda pair: (len(pair[0]), pair[1].is_met))
        message = f"the recording has no {kind} {name} with this input"
        return Match(recorded, diverges("miss", message, recorded, found) if found else None)

    def nearest_run(self, runs: list[Recorded], live: "ActiveRun", first: Wanted | None) -> Recorded | None:
        """Runs side by side may begin in any order. Their input, thread, state and `first` call tell them apart."""
        alike = [each for each in runs if not self.input_differences(each, live.captured_args)] or runs
        alike = [each for each in alike if each.start and each.start.thread_id == live.thread_id] or alike
        rivals = [each for each in alike if each.children and (each.is_pooled or each.seq < alike[0].end_seq)]
        if (branch := live.frame.branch).place:
            within_reach = itertools.takewhile(lambda each: branch.may_overtake(each.place), alike)
            rivals = [*(each for each in within_reach if each.place == branch.place and each.children), *rivals]

        def begins_alike(run: Recorded) -> bool:
            return first is None or self.match(run, *first).divergence is None

        def fits(run: Recorded) -> bool:
            state = run.state_at(run.children[0].seq)
            if live.replays_state and any(self._comparison.differences(state, live.captured_state, "state")):
                return False
            return begins_alike(run)

        rivals = rivals if len(alike) > 1 else []
        # A state that they share may be a step ahead or behind.
        return next(itertools.chain(filter(fits, rivals), filter(begins_alike, rivals), alike), None)

    def last_poll(self, parent: Recorded, kind: str, name: str, args: Json) -> Recorded | None:
        """The last of that same call, if the program had been repeating it after a pause."""
        alike = [each for each in parent.children if (each.kind, each.name) == (kind, name)]
        polls = [each for each in alike[-2:] if each.is_met and not self.input_differences(each, args)]
        return polls[1] if len(polls) == 2 and polls[1].lull >= _SHORTEST_PAUSE_SECONDS else None

    def input_differences(self, recorded: Recorded, args: Json) -> list[Change]:
        before, args = dict(recorded.resolve(recorded.args) or {}), dict(args or {})
        state = recorded.run.state_at(recorded.seq)
        for name in [name for name in before if name in args and self._is_state(before[name], state, recorded)]:
            del before[name], args[name]  # The state is compared as the state, where `--ignore state.…` applies to it.
        return list(self._comparison.differences(before, args, "args", of=(recorded.run, recorded.title)))

    def _is_state(self, argument: Json, state: Json, recorded: Recorded) -> bool:
        series = self._comparison.series((recorded.run, "state as an argument"))
        if is_state := isinstance(argument, dict) and same(series.settled(argument, state), state):
            series.agree(argument, state)
        return is_state

    def result_divergence(self, recorded: Recorded, result: Json) -> Divergence | None:
        """Of a run or its last step. What an earlier one returns shows, if it matters, in the calls that follow."""
        is_last = recorded.kind == "run" or recorded.run.children[-1] is recorded
        if recorded.end is None or not is_last or recorded.has_calls_beside:
            return None
        before = recorded.resolve(recorded.end.result)
        if same(before, recorded.run.state_at(recorded.end_seq)):
            return None
        found = list(self._comparison.differences(before, result, "result"))
        return diverges("outcome", f"{recorded.title} returned something else", recorded, found) if found else None

    def state_divergence(
        self,
        recorded: Recorded,
        seq: float,
        state: Json,
        moment: str,
        is_explained: Callable[[Change], bool] | None = None,
    ) -> Divergence | None:
        # Beside other threads or tasks, the state at a given call depends on their timing.
        if recorded.is_concurrent:
            return None
        found = list(self._comparison.differences(recorded.run.state_at(seq), state, "state", of=recorded.run))
        found = list(itertools.filterfalse(is_explained, found)) if is_explained else found
        return diverges("state", f"the state differs {moment}", recorded, found) if found else None

    def left_over(self, parent: Recorded) -> Divergence | None:
        left = [each for each in self.unmet(parent) if each.seq < parent.end_seq and not is_optional(each)]
        return left_over(left, "calls")


def _is_in_line(recorded: Recorded) -> bool:
    """Whether its place among the calls of its branch is the program's own doing."""
    return recorded.kind not in ("idle", "run") and not (recorded.is_pooled or is_optional(recorded))


def left_over(left: list[Recorded], what: str) -> Divergence | None:
    names = ", ".join(each.title for each in left[:3]) + (f" and {len(left) - 3} more" if len(left) > 3 else "")
    return diverges("left-over", f"the recording has {what} left over: {names}", left[0]) if left else None


def error_divergence(recorded: Recorded, error: BaseException | None) -> Divergence | None:
    end = recorded.end
    if end is None or end.status not in ("ok", "error"):
        return None
    was = end.error.type if end.error and end.status == "error" else "no error"
    now = type(error).__name__ if error else "no error"
    message = f"{recorded.title} ended with {now}, but with {was} in the recording"
    return None if was == now else diverges("outcome", message, recorded)


def is_optional(recorded: Recorded) -> bool:
    """What depended on timing, or on a person who was not waited for."""
    if recorded.kind == "idle":
        return recorded.released is None or recorded.released.how not in ("send", "replay", "timeout")
    if recorded.kind == "run":
        return all(
            is_optional(each) and (each.kind in ("idle", "run") or each.is_observed) for each in recorded.children
        )
    if recorded.is_observed:
        return True
    return recorded.is_on_side_branch and (recorded.end is None or recorded.end.status in ("cancelled", "aborted"))
