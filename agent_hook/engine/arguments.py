"""Captures a call's arguments, each in the way that suits it, and looks at them again when the call ends."""

import functools
from typing import Any

from agent_hook.capture.redact import is_secret_name
from agent_hook.capture.scalars import capture_scalar, capture_text, safe_text
from agent_hook.capture.secret_names import on_new_names
from agent_hook.capture.shadows import Shadow
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.tracker import INLINE_MEMBERS, Tracker
from agent_hook.capture.walk import capture_named, single_pass, walk
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.protocol.values import ABSENT, Json

_MOST_TRACKERS = 64
_INLINE_IN_A_TOOL = 256
"""Unlike a prompt or a step's input, a tool's argument seldom grows from the last one, so a delta would gain little."""


def capture_args(call: Call, *, is_state_fresh: bool = False) -> Json:
    """Sets the call's `captured_args`, and returns them as they are recorded.

    Just after a snapshot, an argument that is a member of the state, or a prompt that lists the same messages, need
    not be looked at again.
    """
    captured: dict[str, Json] = {}
    apart: dict[str, Json] = {}
    mutable: dict[str, SinglePass | Tracker] = {}
    for name, value in call.args.items():
        key, is_secret = _read_name(name)
        if is_secret:
            captured[key] = capture_named(name, value)
        elif type(value) is str:
            captured[key] = capture_text(value)
        elif (scalar := capture_scalar(value)) is not ABSENT:
            captured[key] = scalar
        else:
            mutable[name], captured[key], apart[key] = _capture_mutable(call, name, value, is_state_fresh)
    call.args_as_captured, call.mutable_args = captured, mutable
    return captured | apart if apart else captured


@functools.lru_cache(maxsize=4096)
def _read_name(name: str) -> tuple[str, bool]:
    """As it is recorded, and whether it marks a secret."""
    return name if name.isidentifier() else safe_text(name), is_secret_name(name)


on_new_names.append(_read_name.cache_clear)


def _capture_mutable(
    call: Call, name: str, value: Any, is_state_fresh: bool
) -> tuple[SinglePass | Tracker, Json, Json]:
    """How it was captured, its JSON, and that as it is recorded."""
    run, slot, is_tool = call.run_record, (call.kind, name), call.kind in ("tool", "function")
    with run.lock:
        known = run.state_tracker.member(value) if is_state_fresh and value is not run.state else None
        if known is None and is_state_fresh and call.kind == "model":
            known = run.state_tracker.list_like(value)
        if known is not None:
            tracker = _tracker_for(run, slot)
            tracker.record_json(known.json, known.size)
            return tracker, tracker.json, tracker.recorded
        is_followed = slot in run.trackers and run.trackers[slot].is_following
        # In a published state, the same records come again as a result, in the state and in a prompt.
        is_seen_again = is_followed or id(value) == run.last_live_state or (run.recent is not None and not is_tool)
        once = None if is_seen_again or value is run.state else single_pass(value)
        if once is None:
            tracker = track(run, slot, value)
            return tracker, tracker.json, tracker.recorded
        if call.kind == "tool":
            once.watch()
        if once.size <= (_INLINE_IN_A_TOOL if is_tool else INLINE_MEMBERS):
            return once, once.recorded, once.recorded
        tracker = _tracker_for(run, slot)
        if is_tool and once.encoded is not None and tracker.is_new(once.encoded):
            return once, once.recorded, once.recorded
        tracker.record_pass(once)
        return once, once.json, tracker.recorded


def track(run: ActiveRun, slot: tuple[str, str], value: Any) -> Tracker:
    """Captures a value that may come again, a little changed, in the same slot. The caller holds the run's lock."""
    if value is run.state and run.state_tracker.json is not ABSENT:
        return run.state_tracker
    tracker = _tracker_for(run, slot)
    tracker.update(value, open_instance=id(value) == run.last_live_state)
    return tracker


def _tracker_for(run: ActiveRun, slot: tuple[str, str]) -> Tracker:
    if slot not in run.trackers:
        if len(run.trackers) >= _MOST_TRACKERS:
            run.trackers.clear()
        run.trackers[slot] = Tracker(run.session.journal, run.recent)
    return run.trackers[slot]


def look_again(call: Call) -> dict[str, SinglePass | Shadow]:
    """The arguments that can change, as they are now. It follows the call's last snapshot."""
    run = call.run_record
    now: dict[str, SinglePass | Shadow] = {}
    for name, earlier in call.mutable_args.items():
        value = call.args.get(name)
        if isinstance(earlier, SinglePass):
            now[name] = earlier if earlier.has_same_members() else single_pass(value) or walk(value)
        else:
            with run.lock:
                known = run.state_tracker.member(value) if run.has_fresh_snapshots else None
                now[name] = known or (walk(value) if earlier is run.state_tracker else earlier.follow(value))
    return now
