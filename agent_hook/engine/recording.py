"""Writes a call's start, its outcome and its end."""

import functools
import os
from typing import Any

from msgspec.structs import replace

from agent_hook.capture import withheld
from agent_hook.capture.failures import capture_failure
from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import capture_scalar, safe_text
from agent_hook.capture.walk import capture, single_pass, walk
from agent_hook.control import catalog
from agent_hook.control.stops import Phase
from agent_hook.engine import answers, arguments, side_effects, specs, states
from agent_hook.engine.calls import NOTHING, ActiveRun, Call, Host
from agent_hook.engine.streams import StreamRecord
from agent_hook.errors import Aborted
from agent_hook.protocol.events import End, Graph, Start, Tested, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.usage import with_provider_facts
from agent_hook.protocol.values import ABSENT
from agent_hook.shield import fails_open, shielded

_tests_with_runs: set[str] = set()
_look_again = fails_open(arguments.look_again)

# The start.


@shielded
def begin(call: Call) -> None:
    run, spec, parent, kind = call.run_record, call.spec, call.parent, call.kind
    call.where = call.where or calling_line() or spec.where or (parent.run_record.where if parent else None)
    if parent is None or call is run:
        _begin_run(run)
        return
    if run.stop_tool is not None and kind == "tool":
        run.stop_tool(call)
    if run.find_request is not None and kind == "tool" and not call.id:
        call.carries_out = run.find_request(call)
    if call.carries_out is None:
        _note_start(call, run)
    else:
        states.snapshot(run, parent)
    start = Start(
        call=parent.id,
        kind=kind,
        name=recorded_name(kind, call.name),
        args=arguments.capture_args(call, is_state_fresh=run.state is not None and run.has_fresh_snapshots),
        where=call.where,
        retry_of=call.id or None,
        place=call.frame.branch.place,
    )
    if call.carries_out is not None:
        start.call, start.kind, start.is_tool = call.carries_out.id, "function", True
    if call.frame.branch is not parent.frame.branch and not (type(spec) is specs.Step and spec.is_alone):
        start.branch, start.branch_of = call.frame.side_branch, call.frame.outer_side_branch
    if call.is_observed or call.is_entered:
        start.is_observed = call.is_observed and not getattr(spec, "is_rejected", False)
        start.is_entered = call.is_entered
    if type(spec) is specs.Step:
        start.sources, start.group = spec.sources, spec.group
    elif type(spec) is specs.Model:
        start.is_embedding = spec.is_embedding
    call.id = call.frame.started = call.session.journal.write(start)


@functools.lru_cache(maxsize=4096)
def recorded_name(kind: str, name: str) -> str:
    catalog.note(kind, name)
    return safe_text(name)


def _note_start(call: Call, run: ActiveRun) -> None:
    spec, kind = call.spec, call.kind
    if kind == "model":
        if call.session.named_tools:
            catalog.bind_named(call.session.named_tools)
        if run.state_is_implied and isinstance(spec, specs.Model):
            run.state_is_copy, run.copied_from = spec.args_are_copies, None
            run.replays_state &= not run.state_is_copy  # A replay compares a copy of the prompt as `args`.
            states.imply_state(run, call.args)
    if kind in ("tool", "model") and side_effects.are_possible(call):
        side_effects.watch(call)
    elif run.state is not None:
        states.snapshot(run, call.parent or run)
    if kind == "model" and run.state_is_copy:
        run.copied_from = call
    is_counted = kind != "step" or getattr(spec, "is_counted", True)
    for each in (run, *run.outer_runs):
        if is_counted:
            each.totals.count(kind, call.name)
        if each.spec.on_start is not None:
            each.spec.on_start(call)


def _begin_run(run: ActiveRun) -> None:
    run.session.run_begins(run)
    start = Start(
        args=arguments.capture_args(run) if run.args else None,
        call=run.parent.id if run.parent else None,
        kind="run",
        name=safe_text(run.name),
        where=run.where,
        thread_id=run.thread_id,
        test=safe_text(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]) or None,
        is_implicit=run.is_implicit,
        by_hand=run.apart or run.spec.is_from_storage,
        branch=run.frame.side_branch,
        branch_of=run.frame.outer_side_branch,
        state_is="implied" if run.state_is_implied else "shared" if run.is_changed_in_place else "published",
        place=run.frame.branch.place,
    )
    if start.test is not None:
        _tests_with_runs.add(start.test)
    run.id = run.frame.started = run.session.journal.write(start)
    run.session.open_runs[run.id] = run
    states.snapshot(run, run)
    run.state_at_last_stop = run.captured_state
    if run.spec.graph is not None:
        declare(run, run.spec.graph)


@shielded
def declare(run: ActiveRun, graph: Graph) -> None:
    for node in graph.nodes:
        catalog.note(node.kind, node.id if node.kind == "state" else node.name)
    run.session.journal.write(replace(graph, call=run.id))
    if run.session.answers is not None:
        run.session.answers.declared(run, graph)


def begin_again(call: Call) -> None:
    """For `retry`."""
    end(call, call.error)
    call.pending = True
    call.is_replayed = call.is_made_up = call.is_usage_counted = call.is_claimed = False
    call.error = call.usage = call.usage_inside = call.stream = call.frame.ended = None
    call.native = call.result = call.result_as_captured = call.recorded_result = None
    begin(call)


# The outcome.


def stream_of(call: Call) -> StreamRecord:
    if call.stream is None:
        call.stream = StreamRecord(call.session.journal, call.id, call.spec.chunks, is_reply=call.kind == "model")
    return call.stream


def succeed(call: Call, native: Any) -> Phase:
    """Returns the stop point that follows, as `fail` does."""
    call.pending = False
    set_result(call, native)
    if call.kind == "model":
        count_usage(call)
    return "after"


def fail(call: Call, error: BaseException) -> Phase | None:
    call.pending, call.error = False, error
    if call.parent is not None and (call.kind != "function" or not raised_it(call, error)):
        call.parent.errors_inside = (*call.parent.errors_inside[-15:], _error_identity(error))
    return None if call.is_interrupt(error) else "error"


def raised_it(call: Call, error: BaseException) -> bool:
    """False for an exception on its way out of a call inside, where it already met `break error`."""
    return _error_identity(error) not in call.errors_inside


def _error_identity(error: BaseException) -> tuple[int, int]:
    """Stands for an exception without keeping it alive. An address alone is soon reused, so add where it began."""
    origin = error.__traceback__
    while origin is not None and origin.tb_next is not None:
        origin = origin.tb_next
    return id(error), hash((origin.tb_frame.f_code, origin.tb_lasti)) if origin else 0


@shielded
def set_result(call: Call, native: Any) -> None:
    call.native, run = native, call.run_record
    call.result = result = native if call.spec.result is None else answers.shown(call, native)
    call.result_seen = None
    if type(result) is not dict and (scalar := capture_scalar(result)) is not ABSENT:
        call.result_as_captured = call.recorded_result = scalar
    elif call.kind != "step":
        is_seen_again = run.recent is not None and type(result) is not dict and type(result) is not list
        if not is_seen_again and (once := single_pass(result)):
            call.result_seen, call.recorded_result = once, once.recorded
        else:
            call.result_seen = walked = walk(result, recent=run.recent)
            call.recorded_result = walked.json
        call.result_as_captured = call.recorded_result
    else:
        if result is run.state:  # It is recorded as the state, which must be as the step left it.
            states.snapshot(run, call)
        with run.lock:
            tracker = arguments.track(run, ("step", "→"), result)
            call.result_as_captured, call.recorded_result = tracker.json, tracker.recorded


@shielded
def count_usage(call: Call) -> None:
    if call.is_usage_counted:
        return
    call.is_usage_counted, read = True, call.spec.usage
    if call.usage is None:
        usage = read(call.native) if read and call.native is not None else None
        usage = usage or read_usage(call.captured_result) or (call.stream.usage if call.stream else None)
        call.usage = with_provider_facts(usage, call.usage_inside)
    asked_for = call.args.get("model")
    if call.usage is not None and call.usage.model is None and isinstance(asked_for, str):
        call.usage.model = safe_text(asked_for)
    spend(call.run_record, call.usage, call.name)
    if call.usage is None or None in (call.usage.input_tokens, call.usage.output_tokens):
        model = safe_text(asked_for) if isinstance(asked_for, str) else call.name
        for run in call.run_record.with_enclosing_runs():
            run.totals.estimate(call.usage, model, call.captured_args, call.captured_result)


def spend(run: ActiveRun, usage: Usage | None, model: str = "model", *, of_reply: bool = True) -> None:
    for each in run.with_enclosing_runs():
        each.totals.spend(model, usage, is_call=of_reply)


# The end.


@fails_open
def end(call: Call, error: BaseException | None = None) -> None:
    run = call.run_record
    while call is run and run.on_end:
        run.on_end.pop()()
    if call.frame.ended is not None:
        return
    if call.stream is not None:
        _end_stream(call, call.stream)
    if call.kind == "model" and (error is None or call.usage or (call.stream and call.stream.usage)):
        count_usage(call)
    if run.state is not None:
        states.snapshot(run, call)
    event = End(call=call.id, result=call.recorded_result, usage=call.usage, is_replayed=call.is_replayed)
    if error is not None or call.is_observed:
        event.status = _status(call, error)
        event.error = capture_failure(error) if error is not None and event.status != "ok" else None
    args = (_look_again(call) or {}) if call.mutable_args and call.kind == "tool" else NOTHING
    if call.kind in ("tool", "model") and not call.is_observed:
        event.answer = answers.keep_answer(call, error, args)
    if call.side_effects is not None:
        event.footprint = side_effects.describe(call.side_effects, args, is_cancelled=event.status == "cancelled")
    if call is run:
        event.withheld = list(map(safe_text, list(withheld.names)))
    call.frame.ended = call.session.journal.write(event)
    call.error = None  # Its traceback holds this call, and that cycle would delay the program's finalizers.
    call.result_seen, call.mutable_args = None, NOTHING
    if call.session.answers is not None:
        call.session.answers.ended(call)
    if call is run:
        _forget_run(run)
    if call.parent is not None and call.parent.frame.aborted and call.parent is run and run.is_implicit:
        end(run, error)


@fails_open
def end_test(session: Host, test: str, outcome: str, message: str) -> None:
    if (name := safe_text(test)) in _tests_with_runs:
        _tests_with_runs.discard(name)
        session.journal.write(Tested(test=name, outcome=outcome, message=safe_text(message.partition("\n")[0])))


@fails_open
def _end_stream(call: Call, stream: StreamRecord) -> None:
    """A stream that broke off is recorded with what it had given so far."""
    stream.flush()
    if call.recorded_result is None:
        partial = call.spec.chunks.join(stream.chunks) if call.spec.chunks and stream.chunks else None
        call.recorded_result = stream.whole() if partial is None else capture(answers.shown(call, partial))


def _forget_run(run: ActiveRun) -> None:
    run.session.open_runs.pop(run.id, None)
    with run.session.gate.lock:
        run.session.gate.control.forget_run(run.id)
    run.trackers.clear()
    with run.session.implicit_lock:
        if run in run.session.implicit_runs:
            run.session.implicit_runs.remove(run)


def _status(call: Call, error: BaseException | None) -> str:
    if error is None:
        return "unfinished" if call.pending and call.kind == "tool" else "ok"
    if isinstance(error, SystemExit) and not error.code and call.kind not in ("model", "tool"):
        return "ok"
    if isinstance(error, Aborted) or (call.frame.aborted_run is not None and not isinstance(error, Exception)):
        return "aborted"
    if call.is_interrupt(error):
        return "interrupted"
    return "error" if isinstance(error, Exception | SystemExit) else "cancelled"
