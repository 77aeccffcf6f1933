"""Finds the call or the implicit run in which new work belongs, and makes its `Call` there."""

import inspect
from collections.abc import Callable
from typing import Any

from agent_hook.capture.locations import is_program_file
from agent_hook.capture.scalars import safe_text
from agent_hook.engine import recording, specs
from agent_hook.engine.calls import ActiveRun, Call, Host
from agent_hook.engine.position import (
    current_branch,
    current_call,
    current_implicit_run,
    generator_runs,
    rejoin_generators_run,
)
from agent_hook.engine.specs import Spec
from agent_hook.protocol.nesting import past_functions


def open_call(session: Host) -> Call | None:
    """The call that the running code is in. Work that outlives its call belongs to the nearest open one."""
    if generator_runs:
        rejoin_generators_run()
    call = current_call.get()
    if call is None or call.session is not session:
        return None
    while call.frame.ended is not None:
        if call.parent is None:
            return None if call.run_record.is_implicit and not call.frame.aborted else call
        call = call.parent
    return call


def enclosing_call(session: Host) -> Call:
    """Like `open_call`, but outside any call it is the implicit run."""
    call = open_call(session)
    if call is not None:
        return call
    with session.implicit_lock:
        return open_implicit_run(session) or begin_implicit_run(session)


def open_implicit_run(session: Host) -> ActiveRun | None:
    own = current_implicit_run.get()
    if own is not None and own.session is session and own.frame.ended is None:
        return own
    # Code that made its request in another thread or task still runs the tools for it.
    runs = session.implicit_runs[::-1]
    waiting = (run for run in runs if run.expects_tools and run.expects_tools())
    return next(waiting, None) or next((run for run in runs if run.expects_tools is None), None)


def begin_implicit_run(session: Host) -> ActiveRun:
    run = new_run(session, specs.Run(session.name), None)
    run.is_implicit = True
    if session.implicit_runs:  # A budget must also stop a job that makes each request a conversation of its own.
        run.totals = session.implicit_runs[-1].totals
    session.implicit_runs.append(run)
    recording.begin(run)
    return run


def enclosing_model_call(call: Call | None) -> Call | None:
    """The open model call that code in `call` is directly in. A request that is made there is that same call."""
    call = past_functions(call)
    return call if call is not None and call.kind == "model" and call.frame.ended is None else None


def end_implicit_runs(session: Host, error: BaseException | None = None) -> None:
    """The error belongs to the one that was in use."""
    with session.implicit_lock:
        in_use, runs, session.implicit_runs = open_implicit_run(session), session.implicit_runs, []
    for run in runs:
        recording.end(run, error if run is (in_use or runs[-1]) else None)


def new_run(session: Host, spec: specs.Run, parent: Call | None, *, apart: bool = False) -> ActiveRun:
    spec.thread_id = None if spec.thread_id is None else safe_text(spec.thread_id)
    return ActiveRun(session, spec, parent, current_branch(session.journal.seq), apart=apart)


def new_call(spec: Spec, parent: Call) -> Call:
    call = Call(parent.session, spec, parent, current_branch(parent.session.journal.seq))
    if spec.function is not None:
        code = getattr(inspect.unwrap(spec.function), "__code__", None)
        if code is not None and is_program_file(code.co_filename):
            call.where = f"{code.co_filename}:{code.co_firstlineno}"
    if isinstance(spec, specs.Tool):
        call.is_entered, call.is_observed = spec.is_agent, spec.is_observed or spec.is_rejected
    elif isinstance(spec, specs.Step):
        call.is_observed = spec.is_observed
    return call


def stands_for(call: Call, kind: str, name: str, function: Callable[..., Any]) -> bool:
    """Whether a decorated function that is called directly inside is this very call, not to be counted twice."""
    if kind != call.kind or call.spec.is_own_call or call.is_claimed:
        return False
    own = call.spec.function
    is_same = own is not None and inspect.unwrap(own) is inspect.unwrap(function)
    # Only the first: a decorated function that then calls itself makes calls of its own.
    call.is_claimed = is_same or name == call.name or kind == "model"
    return call.is_claimed
