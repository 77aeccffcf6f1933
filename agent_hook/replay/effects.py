"""What a recorded call did beside answering: its changes to the state, and the user's at its holds."""

from typing import TYPE_CHECKING

from agent_hook.capture.edits import Ready
from agent_hook.capture.types import revive, types_at
from agent_hook.control.waiting import Verdict
from agent_hook.errors import Refused
from agent_hook.interventions import CallSite, named_exception
from agent_hook.protocol.deltas import apply, delta
from agent_hook.protocol.paths import format_path, lookup, parse_path
from agent_hook.protocol.values import ABSENT, Json, Path, is_placeholder, leaves, same
from agent_hook.replay.recording import Recorded, Recording

if TYPE_CHECKING:
    from agent_hook.calls import Call


def apply_state_changes(recording: Recording, recorded: Recorded, call: "Call") -> None:
    """Makes the changes that the call, which is not run, made. Raises `Refused` with the path where it cannot."""
    run = call.run_record
    for snapshot in recording.snapshots_by(recorded):
        old, new = recording.state(recorded.run, snapshot.seq - 1), recording.resolve(snapshot.state)
        run.snapshot(call)
        operations = []
        for verb, path, *rest in delta(old, new):
            if same(lookup(run.captured_state, path), lookup(new, path)):
                continue
            if verb == "set":
                rest = [_ready(rest[0], snapshot.types, tuple(path))]
            elif verb == "splice":
                items = [_ready(item, snapshot.types, (*path, rest[0] + at)) for at, item in enumerate(rest[2])]
                rest = [rest[0], rest[1], items]
            operations.append([verb, path, *rest])
        if not operations or old is ABSENT:
            continue
        place = format_path(("state", *operations[0][1]))
        try:
            run.edit_state(("state",), apply(run.captured_state, operations), call)
        except (LookupError, TypeError, AttributeError):
            raise Refused(f"it changed {place}, which the state no longer has") from None
        except Refused as refusal:
            raise Refused(f"it changed {place}, and that cannot be done again: {refusal}") from None


def _ready(value: Json, types: Json, path: Path) -> Ready:
    return Ready(revive(value, types_at(types, path), ("state", *path)))


def repeat_interventions(
    recording: Recording, recorded: Recorded, phase: str, site: CallSite, *, is_answered: bool
) -> Verdict | None:
    """Does again what the user did at this stop point. An answered call's outcome already holds theirs."""
    for event in [event for made_at, event in recorded.interventions if made_at == phase]:
        recorded.interventions.remove((phase, event))
        after = recording.resolve(event.after)
        if event.word == "set" and not (is_answered and (event.subject.startswith("result") or phase != "before")):
            if any(is_placeholder(leaf) for _, leaf in leaves(after)) and not isinstance(after, dict | list):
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
