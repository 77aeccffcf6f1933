"""An SDK's request that is never recorded, such as one that counts tokens, which a replay must not send by itself."""

from agent_hook.adapters.wire.flow import lack
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.flow import Flow
from agent_hook.engine.recording import enclosing_call, open_call
from agent_hook.process import switch


def stop_a_replay(request: str) -> Flow[None]:
    session = switch.session()
    if session is None or session.answers is None:
        return
    is_left_to_seal = getattr(getattr(session.answers, "settings", None), "allow", None)  # It knows the address.
    if not is_left_to_seal and not _really_runs(call := enclosing_call(session)):
        yield from lack(call, f"{request} is never recorded; to replay it, make it inside an @agent_hook.tool")


def is_in_live_call_of_format_1(session: Host) -> bool:
    """Format 1 has only the two SDKs' turns of a conversation. Any other request in a `--live` tool was simply sent."""
    is_format_1 = getattr(getattr(session.answers, "recording", None), "version", None) == 1
    return is_format_1 and _really_runs(open_call(session))


def _really_runs(call: Call | None) -> bool:
    """A replay enters a model call or a tool only because the user asked for that."""
    return call is not None and (call.kind in ("model", "tool") or _really_runs(call.parent))
