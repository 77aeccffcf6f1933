"""dreadnode's clocks: kept from counting a hold where that is possible, and otherwise warned of."""

from typing import Any

from dreadnode.agents.agent import Agent

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.record import record_of
from agent_hook.adapters.dreadnode.tools import ToolCall
from agent_hook.engine.calls import Call
from agent_hook.shield import shielded


def install() -> None:
    if ABILITIES.require(Agent, "_try_backoff", without="keep a hold from using up backoff_max_time", still_holds=True):
        patch(Agent, "_try_backoff")(_sparing_holds)


def _sparing_holds(original: Any) -> Any:
    def _try_backoff(self: Any, *args: Any, **options: Any) -> Any:
        if "start_time" in options and (record := record_of(self)) is not None:
            options["start_time"] += record.held_seconds
        return original(self, *args, **options)

    return _try_backoff


@shielded
def warning(agent: Any, caller: Call | None) -> str | None:
    """For every hold in a run of this agent."""
    warnings = [caller.run_record.warning] if caller else []
    checks = (getattr(each, "func", None) for each in (*agent.hooks, *agent.stop_conditions))
    if any("elapsed_time." in getattr(getattr(check, "func", check), "__qualname__", "") for check in checks):
        warnings.append(f"the elapsed_time limit of {agent.name or 'the agent'} keeps ticking while it is held")
    if isinstance(caller, ToolCall) and getattr(getattr(caller.function, "__self__", None), "timeout", None):
        warnings.append(f"the timeout of the tool {caller.name}, which runs this agent, keeps ticking")
    return "; ".join(filter(None, warnings)) or None
