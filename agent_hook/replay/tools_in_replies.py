"""Stop points for the tools that an answered `@agent_hook.model` function asks for.

They were seen in a request inside that function, which a replay skips. The program still runs them, under `--live`.
"""

import functools

from agent_hook.control.stops import Mode, Stop
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.scopes import moment_in, stop_in
from agent_hook.engine.stop_points import arrive, site_at
from agent_hook.replay.recorded import Recorded


def stop_before_each(call: Call, recorded: Recorded, mode: Mode) -> Flow[Verdict | None]:
    """Returns a verdict only if it aborts the run."""
    for tool in recorded.descendants() if recorded.kind == "model" else ():
        if tool.kind == "tool" and tool.is_observed:
            describe = functools.partial(_stop_before, call, tool)
            arrival = arrive(call, call.frame, describe, mode, functools.partial(site_at, call))
            verdict = (yield arrival) if isinstance(arrival, Waiting) else arrival
            if verdict is not None and verdict.how == "abort":
                return verdict
    return None


def _stop_before(call: Call, tool: Recorded) -> Stop:
    stop = stop_in(call, moment_in(call), "tool", tool.name, "before")
    scope = stop.scope
    stop.scope = lambda: {**scope(), "args": tool.resolve(tool.args)}
    return stop
