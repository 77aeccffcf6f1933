"""What a recorded call did beside answering: its changes to the state, and the user's at its holds."""

from typing import TYPE_CHECKING

from agent_hook.capture.edits import Ready
from agent_hook.capture.types import revive, revive_key, types_at
from agent_hook.control.waiting import Verdict
from agent_hook.errors import Refused
from agent_hook.interventions import CallSite, named_exception
from agent_hook.protocol.deltas import Operation, apply, delta
from agent_hook.protocol.events import Snapshot
from agent_hook.protocol.paths import format_path, lookup, parse_path
from agent_hook.protocol.values import ABSENT, Json, Path, is_whole, same
from agent_hook.replay.recording import Recorded, Recording

if TYPE_CHECKING:
    from agent_hook.calls import Call


def lacks_changes(recording: Recording, recorded: Recorded, call: "Call") -> bool:
    call.run_record.snapshot(call)
    return any(_missing(recording, recorded, each, call) for each in recording.snapshots_by(recorded))


def _missing(recording: Recording, recorded: Recorded, snapshot: Snapshot, call: "Call") -> list[Operation]:
    old, new = recording.state(recorded.run, snapshot.seq - 1), recording.resolve(snapshot.state)

    def is_missing(path: Path) -> bool:
        now = lookup(call.run_record.captured_state, path)
        # What a stream's reader has changed by now is the reader's own, whether or not it is as recorded.
        return same(now, lookup(old, path)) if recorded.is_streamed else not same(now, lookup(new, path))

    return [] if old is ABSENT else [each for each in delta(old, new) if is_missing(each[1])]


def apply_state_changes(recording: Recording, recorded: Recorded, call: "Call") -> None:
    """Makes the changes that the call, which is not run, made. Raises `Refused` with the path where it cannot."""
    run = call.run_record
    for snapshot in recording.snapshots_by(recorded):
        run.snapshot(call)
        operations = []
        for verb, path, *rest in _missing(recording, recorded, snapshot, call):
            if verb == "set":
                rest = [_ready(rest[0], snapshot.types, tuple(path))]
            elif verb == "splice":
                items = [_ready(item, snapshot.types, (*path, rest[0] + at)) for at, item in enumerate(rest[2])]
                rest = [rest[0], rest[1], items]
            operations.append([verb, path, *rest])
        if not operations:
            continue
        place = format_path(("state", *operations[0][1]))
        try:
            run.edit_state(("state",), apply(run.captured_state, operations), call)
        except (LookupError, TypeError, AttributeError):
            raise Refused(f"it changed {place}, which the state no longer has") from None
        except Refused as refusal:
            raise Refused(f"it changed {place}, and that cannot be done again: {refusal}") from None


def _ready(value: Json, types: Json, path: Path) -> Ready:
    live = revive(value, types_at(types, path), ("state", *path))
    if not path or not isinstance(path[-1], str):
        return Ready(live)
    return Ready(live, revive_key(path[-1], types_at(types, path[:-1]), ("state", *path[:-1])))


def repeat_interventions(
    recording: Recording, recorded: Recorded, phase: str, site: CallSite, *, is_answered: bool
) -> Verdict | None:
    """Does again what the user did at this stop point. An answered call's outcome already holds theirs."""
    for event in [event for made_at, event in recorded.interventions if made_at == phase]:
        recorded.interventions.remove((phase, event))
        after = recording.resolve(event.after)
        if event.word == "set" and not (is_answered and (event.subject.startswith("result") or phase != "before")):
            if not is_whole(after) and not isinstance(after, dict | list):
                raise Refused(f"{event.subject} was set by hand to a value that was redacted")
            site.write(parse_path(event.subject), after)
        elif event.word == "say" and site.call.run_record.say is not None:
            site.call.run_record.say(after)
        elif event.word == "return" and not is_answered:
            return Verdict("return", site.new_result(after))
        elif event.word == "raise" and not is_answered:
            return Verdict("raise", named_exception(after))
        elif event.word == "retry" and not is_answered:
            return Verdict("retry")
        else:
            continue
        site.record(event.word, event.subject, recording.resolve(event.before), after)
    return None
