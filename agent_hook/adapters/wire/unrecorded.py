"""A request that is never recorded, such as one for embeddings, which a replay must not send by itself."""

from typing import Any

from agent_hook.adapters.wire.flow import Wait, lack
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.flow import Flow
from agent_hook.engine.recording import enclosing_call


def send_unrecorded(session: Host, options: Any, send: Wait) -> Flow[Any]:
    yield from stop_a_replay(session, options)
    return (yield send)


def stop_a_replay(session: Host, options: Any) -> Flow[None]:
    is_left_to_seal = getattr(getattr(session.answers, "settings", None), "allow", None)  # It knows the address.
    if session.answers is not None and not is_left_to_seal and not _really_runs(call := enclosing_call(session)):
        request = f"{options.method.upper()} {str(options.url).partition('?')[0]}"
        yield from lack(call, f"{request} is never recorded; to replay it, make it inside an @agent_hook.tool")


def _really_runs(call: Call | None) -> bool:
    """A replay enters a model call or a tool only because the user asked for that."""
    return call is not None and (call.kind in ("model", "tool") or _really_runs(call.parent))
