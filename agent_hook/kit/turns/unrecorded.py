"""Requests that a recording does not have, and what a breakpoint or a replay does about them."""

from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.placing import enclosing_call, enclosing_model_call, open_call
from agent_hook.kit.handles import Handle
from agent_hook.process import switch
from agent_hook.shield import OutOfSight, report, stop_for


def stop_a_replay(request: str) -> Flow[None]:
    """For a request that is never recorded, such as one that counts tokens, which a replay must not send by itself."""
    session = switch.session()
    if session is None or session.answers is None or session.answers.allows_connections():
        return
    if not _really_runs(call := enclosing_call(session)):
        yield Handle(call).lacks(f"{request} is never recorded; to replay it, make it inside an @agent_hook.tool")


def note_unseen(problem: str) -> None:
    """For a model's request or reply that cannot be read. It says so once, holds an armed program, and stops a replay.

    Nothing is missed inside a model call that a framework or a decorator records.
    """
    session = switch.session()
    around = session and open_call(session)
    if session is not None and not (around and enclosing_model_call(around)):
        if is_inside_live_call():
            report("a request", OutOfSight(problem))
        else:
            stop_for(OutOfSight(problem))


def replays_only_sdk_calls() -> bool:
    """Whether a recording of format 1 or a script answers, whose model calls are those of `openai` and `anthropic`."""
    session = switch.session()
    return session is not None and session.answers is not None and session.answers.knows_only_sdk_calls()


def is_inside_live_call() -> bool:
    """Whether the running code is in a tool or a model call that a replay really runs."""
    session = switch.session()
    return session is not None and session.answers is not None and _really_runs(open_call(session))


def _really_runs(call: Call | None) -> bool:
    """A replay enters a model call or a tool only because the user asked for that."""
    return call is not None and (call.kind in ("model", "tool") or _really_runs(call.parent))
