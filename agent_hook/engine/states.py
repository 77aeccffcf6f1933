"""Follows a run's state: records each change with the call that made it, and makes edits."""

import threading
from typing import Any, TypeAlias, cast

from agent_hook import shield
from agent_hook.capture.edits import Fields, edit
from agent_hook.capture.tracker import Tracker
from agent_hook.capture.walk import capture_named
from agent_hook.codec.describing import describe_types
from agent_hook.engine.calls import ActiveRun, Call, SideEffects
from agent_hook.errors import Refused
from agent_hook.protocol.events import Snapshot
from agent_hook.protocol.replies import message_list_key
from agent_hook.protocol.values import ABSENT, Json, Path, placeholder, same

Writers: TypeAlias = dict[str, list[int]]
_UNREADABLE = placeholder("opaque", "unreadable state")
_reading = threading.local()
_describe_new_types = shield.fails_open(describe_types)


def live_state(run: ActiveRun) -> Any:
    state = run.state
    is_function = callable(state) and (hasattr(state, "__name__") or hasattr(state, "func"))
    return state() if is_function else state


def state_seen_by(call: Call) -> Json:
    """For breakpoints, which must not be decided on an earlier state when the present one cannot be read."""
    run = call.run_record
    if run.is_state_unreadable:
        return _UNREADABLE
    return run.spec.state_at(call) if run.spec.state_at else run.captured_state


def imply_state(run: ActiveRun, args: dict[str, Any]) -> None:
    """A run without a state of its own shows the messages of its latest model call."""
    key = message_list_key(args)
    if key is None:
        key = message_list_key({name: capture_named(name, v[:1]) for name, v in args.items() if type(v) is list})
    if key is not None:
        run.state = run.state or {}
        run.state["messages"] = args[key]


def snapshot(run: ActiveRun, writer: Call, label: str | None = None) -> None:
    """Records the state if it changed, as the work of `writer` or of the call that the run credits instead."""
    if label is None:
        if run.state is None or not run.is_changed_in_place:
            return
        if run.copied_from is not None and run.state_is_implied and not run.copied_from.args_edited:
            return
        credited = cast(Call | None, run.spec.credit(writer)) if run.spec.credit else writer
        if credited is None:
            return
        writer = credited
    record_state(run, writer, label)


def record_state(
    run: ActiveRun, writer: Call, label: str | None = None, group: int | None = None, writers: Writers | None = None
) -> None:
    if getattr(_reading, "busy", False):  # The program's state function may itself call something traced.
        return
    try:
        _record(run, writer, label, group, writers)
        run.is_state_unreadable = False
    except Exception as error:  # Often the program's own state function. Only what asks for the state must hold.
        shield.report("reading the state", error)
        run.is_state_unreadable = True


def _record(run: ActiveRun, writer: Call, label: str | None, group: int | None, writers: Writers | None) -> None:
    everything = list(run.at_work.values())
    at_work = everything if run.is_changed_in_place and not run.state_is_implied else []
    finished = [each.call for each in everything if each.has_ended and not each.threads]
    _reading.busy = True
    try:
        live = live_state(run)
    finally:
        _reading.busy = False
    with run.lock:
        run.last_live_state = id(live)
        shadow = run.state_tracker.walk(live, open_instance=True, is_frozen=run.state_is_copy)
        run.shadow = shadow if at_work else None
        if run.state_tracker.record(shadow) or label is not None or group != run.last_group:
            run.last_group = group
            before, run.captured_state = run.captured_state, run.state_tracker.json
            event = Snapshot(call=writer.id, state=run.state_tracker.recorded, label=label, group=group)
            if writers:
                event.writers = writers
            if _credit(event, run, writer, at_work) and before is not ABSENT:
                event.types = _describe_new_types(live, run.captured_state, before)
            run.session.journal.write(event)
    for call in finished:
        forget(run, call)


def _credit(event: Snapshot, run: ActiveRun, writer: Call, at_work: list[SideEffects]) -> bool:
    """Says in the event who made the change, and returns whether a replay may have to make it."""
    lineage = [writer]
    while lineage[-1] is not run and (parent := lineage[-1].parent) is not None:
        lineage.append(parent)
    own = next((each for each in lineage if each.run_record is run), writer)
    event.call, event.by = own.id, None if own is writer else writer.id
    calls = [each for each in lineage if each.kind in ("model", "tool")]
    if not any(map(_is_answerable, calls)):
        begun = (each.call for each in at_work if each.before is not None and not each.is_wrapping_up)
        event.beside = [call.id for call in begun if call.kind == "tool" and call.id and _is_answerable(call)]
    return bool(calls or event.beside)


def _is_answerable(call: Call) -> bool:
    return not (call.is_entered or call.is_observed)


def forget(run: ActiveRun, call: Call) -> None:
    """The call can no longer be changing the state."""
    with run.lock:
        run.at_work.pop(call, None)
        run.shadow = run.shadow if run.at_work else None


def let_go(run: ActiveRun) -> None:
    """Drops the live objects behind a published state. The next one that is published is walked anew."""
    with run.lock:
        run.trackers.clear()
        if not run.is_changed_in_place:
            run.state, run.recent = {}, {}
            run.state_tracker = Tracker(run.session.journal, run.recent)


def edit_state(run: ActiveRun, path: Path, value: Json, writer: Call) -> str | None:
    """Makes the user's change, which `break watch` does not report back to them. It may return a warning."""
    before, warning = run.captured_state, None
    if run.spec.write_state is not None:
        warning = run.spec.write_state(path, value, writer)
    else:
        live = live_state(run)
        edit(live, path, value, Fields(messages=Any) if run.state_is_implied else Any, in_place=True)
    if run.is_changed_in_place:
        record_state(run, writer)
    run.state_at_last_stop = run.captured_state
    if run.spec.write_state is None and same(before, run.captured_state) and live_state(run) is not live:
        raise Refused("the state function returns a copy, so this edit did not reach the agent")
    return warning


def redo_change(run: ActiveRun, state: Json, writer: Call) -> None:
    """Unlike the user's own edit, a replayed one is seen by `break watch`."""
    last_seen = run.state_at_last_stop
    edit_state(run, ("state",), state, writer)
    run.state_at_last_stop = last_seen
