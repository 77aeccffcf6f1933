"""Makes the changes that answered calls made to the states around them, in their recorded order."""

import collections
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agent_hook.capture.edits import Ready, edit
from agent_hook.capture.walk import capture
from agent_hook.codec.reviving import revive, revive_key, types_at
from agent_hook.engine import states
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.engine.side_effects import swapped_secrets
from agent_hook.engine.specs import Answer
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import Operation, apply, delta
from agent_hook.protocol.events import Snapshot
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.values import ABSENT, Json, Path, same, tag_of
from agent_hook.replay import identities
from agent_hook.replay.comparison import Comparison
from agent_hook.replay.recorded import Recorded

_SNAPSHOTS_AHEAD = 32


class _Debt(NamedTuple):
    """A recorded change that an answered call, which is not run, made or may have made."""

    debtor: Recorded
    run: Recorded
    snapshot: Snapshot
    is_own: bool


class StateChanges:
    def __init__(self, comparison: Comparison, *, follows_recording: bool) -> None:
        """Beside a live model the program does not follow the recording: calls come in any order, and repeat."""
        self._comparison = comparison
        self._follows_recording = follows_recording
        self._debts: weakref.WeakKeyDictionary[ActiveRun, list[_Debt]] = weakref.WeakKeyDictionary()
        self._paid: set[int] = set()
        self._lock = threading.RLock()

    def owe(self, recorded: Recorded, call: Call) -> None:
        recorded_runs = (each for each in recorded.lineage() if each.kind == "run")
        live_runs = dict(zip(recorded_runs, call.run_record.with_enclosing_runs(), strict=False))
        with self._lock:
            for run, snapshot, is_own in recorded.changes:
                live = live_runs.get(run)
                if live and live.replays_state and (is_own or (self._follows_recording and not recorded.is_streamed)):
                    self._debts.setdefault(live, []).append(_Debt(recorded, run, snapshot, is_own))

    def are_lacking(self, recorded: Recorded, call: Call) -> bool:
        with self._lock:
            due = self._due(call, lambda debt: self._is_due_with(recorded, debt))
            return any(self._missing(run, debt, call) for run, debt in due) or bool(self._stale_secret(recorded, call))

    def make(self, recorded: Recorded, call: Call, answer: Answer | None = None) -> None:
        """Raises `Refused` with the path where it cannot."""
        footprint = call.run_record.at_work.get(call)
        with self._lock:
            if secret := self._stale_secret(recorded, call):
                raise Refused(
                    f"it changed the secret at {secret}, which is never recorded. "
                    f"`--live {recorded.name}` really runs it, and `--ignore {secret}` goes on with the old one"
                )
            if footprint is not None:
                identities.detach_replaced(recorded.footprint, footprint)
            self._pay(call, lambda debt: self._is_due_with(recorded, debt))
            if answer is not None and not recorded.has_calls_beside:
                self._make_in_arguments(recorded, call)
            if footprint is not None:
                result = identities.share(recorded.footprint, footprint, answer and answer.result)
                if answer is not None:
                    answer.result = result

    def _make_in_arguments(self, recorded: Recorded, call: Call) -> None:
        """Those that have not come about as changes to a state."""
        if "changes" in (described := recorded.changed_arguments):
            before, now = call.captured_args, capture(call.args)
            operations = [
                operation
                for operation in described["changes"]
                if same(lookup(before, operation[1]), lookup(now, operation[1]))
                and not self._comparison.ignores(("args", *operation[1]))
            ]
            redo_in_arguments(call.args, operations, described["types"])

    def catch_up(self, call: Call, seq: float, ending: Recorded | None = None) -> None:
        """Makes what had landed by then from calls that were given up, or that outlived the run that is `ending`."""

        def is_due(debt: _Debt) -> bool:
            return debt.snapshot.seq <= seq and (debt.run is ending or debt.debtor.was_cancelled)

        with self._lock:
            self._pay(call, is_due)

    def _is_due_with(self, recorded: Recorded, debt: _Debt) -> bool:
        """A call's changes may build on earlier ones by a call that is still under way beside it."""
        if debt.debtor is recorded and debt.is_own:
            return True
        return self._follows_recording and debt.snapshot.seq < recorded.end_seq and not debt.debtor.is_streamed

    def _due(self, call: Call, is_due: Callable[[_Debt], bool]) -> list[tuple[ActiveRun, _Debt]]:
        debts = [(run, debt) for run in call.run_record.with_enclosing_runs() for debt in self._debts.get(run, ())]
        return sorted((each for each in debts if is_due(each[1])), key=lambda each: each[1].snapshot.seq)

    def _pay(self, call: Call, is_due: Callable[[_Debt], bool]) -> None:
        for run, debt in self._due(call, is_due):
            self._debts[run] = [each for each in self._debts[run] if each is not debt]
            for operations in _in_batches(self._missing(run, debt, call)):
                write = functools.partial(states.redo_change, run, writer=call)
                _edit("state", run.captured_state, operations, debt.snapshot.types, write)
            if self._follows_recording:
                self._paid.add(id(debt.snapshot))

    def _stale_secret(self, recorded: Recorded, call: Call) -> str | None:
        if "secrets" not in recorded.footprint:
            return None
        footprint, runs = call.run_record.at_work.get(call), list(call.run_record.with_enclosing_runs())
        for run in runs:
            states.snapshot(run, call)
        swapped = swapped_secrets(footprint) if footprint else []  # By the program, beside the call.
        for depth, *path in recorded.footprint["secrets"]:
            is_replayed = depth < len(runs) and runs[depth].replays_state
            if is_replayed and (depth, *path) not in swapped and not self._comparison.ignores(("state", *path)):
                return format_path(("state", *path))
        return None

    def _missing(self, run: ActiveRun, debt: _Debt, call: Call) -> list[Operation]:
        """The operations that the program has not made itself."""
        old, new = debt.run.state_at(debt.snapshot.seq - 1), debt.run.state_at(debt.snapshot.seq)
        if old is ABSENT or id(debt.snapshot) in self._paid:
            return []
        states.snapshot(run, call)
        missing: list[Operation] = []
        for operation in delta(old, new):
            verb, path, *rest = operation
            now, was = lookup(run.captured_state, path), lookup(old, path)
            if same(now, was) and not same(now, lookup(new, path)):
                missing.append(operation)
            elif not (self._follows_recording or debt.debtor.is_streamed):
                is_deleted = verb == "delete" and now is ABSENT
                missing += [] if is_deleted else [self._out_of_turn(operation, was, now, debt.debtor)]
            elif debt.debtor.is_streamed or same(now, lookup(new, path)):
                continue  # What a stream's reader has changed by now is its own, whether or not it is as recorded.
            elif verb == "splice" and not rest[1] and isinstance(now, list):
                missing += self._insertions(operation, was, now)
            elif debt.is_own or not self._is_programs_own(debt, path, now):
                missing.append(operation)
        return missing

    def _out_of_turn(self, operation: Operation, was: Json, now: Json, call: Recorded) -> Operation:
        """Beside a live model, a call meets another state than it did. A total that it had added to would be wrong."""
        verb, path, *rest = operation
        if verb == "splice" and rest[:2] == [len(was), 0] and isinstance(now, list):
            return [verb, path, len(now), *rest[1:]]
        grew = isinstance(was, str) and verb == "set" and isinstance(rest[0], str) and was in rest[0] and was != ""
        builds_on_it = verb == "splice" or grew or type(was) in (int, float) or tag_of(was) == "typed"
        if builds_on_it and not self._comparison.ignores(("state", *path)):
            place = format_path(("state", *path))
            raise Refused(
                f"it changed {place}, which had another value then. "
                f"`--live {call.name}` really runs it, and `--ignore {place}` takes the recorded value"
            )
        return operation

    def _insertions(self, splice: Operation, was: list[Json], now: list[Json]) -> Iterator[Operation]:
        """Where the program and a call both added to a list, the items that the program has not."""
        _, path, start, _, items = splice
        added = list(now)
        for item in was:
            self._take(item, added, path)
        for at, item in enumerate(items, start):
            if not self._take(item, added, path):
                yield ["splice", path, at, 0, [item]]

    def _take(self, item: Json, items: list[Json], path: Path) -> bool:
        for at, other in enumerate(items):
            if item is other or not any(self._comparison.differences(item, other, "state", *path, at)):
                del items[at]
                return True
        return False

    def _is_programs_own(self, debt: _Debt, path: Path, now: Json) -> bool:
        """Whether the program has set a value of its own there, or has already gone on to a later one."""
        later = itertools.islice(
            (each for each in debt.run.snapshots if each.seq > debt.snapshot.seq), _SNAPSHOTS_AHEAD
        )
        return self._comparison.ignores(("state", *path)) or any(
            same(now, lookup(debt.run.state_at(each.seq), path)) for each in later
        )


def redo_in_arguments(live: dict[str, Any], operations: list[Operation], types: Json) -> None:
    write = functools.partial(edit, live, ("args",), in_place=True)
    for batch in _in_batches(operations):
        _edit("args", capture(live), batch, types, write)


def _in_batches(operations: list[Operation]) -> Iterator[list[Operation]]:
    """Two splices at once could leave a list as long as it was, and then its items would be edited, not moved."""
    spliced = collections.Counter(tuple(path) for verb, path, *_ in operations if verb == "splice")
    batch = []
    for operation in operations:
        batch.append(operation)
        if operation[0] == "splice" and spliced[tuple(operation[1])] > 1:
            yield batch
            batch = []
    yield from [batch] if batch else []


def _edit(root: str, now: Json, operations: list[Operation], types: Json, write: Callable[[Json], object]) -> None:
    ready = []
    for verb, path, *rest in operations:
        if verb == "set":
            rest = [_ready(root, rest[0], types, tuple(path))]
        elif verb == "splice":
            rest = [*rest[:2], [_ready(root, item, types, (*path, at)) for at, item in enumerate(rest[2], rest[0])]]
        ready.append([verb, path, *rest])
    place = format_path((root, *operations[0][1]))
    try:
        write(apply(now, ready))
    except (LookupError, TypeError, AttributeError):
        raise Refused(f"it changed {place}, which is no longer there") from None
    except Refused as refusal:
        raise Refused(f"it changed {place}, and that cannot be done again: {refusal}") from None


def _ready(root: str, value: Json, types: Json, path: Path) -> Ready:
    live = revive(value, types_at(types, path), (root, *path))
    if not path or not isinstance(path[-1], str):
        return Ready(live)
    return Ready(live, revive_key(path[-1], types_at(types, path[:-1]), (root, *path[:-1])))
