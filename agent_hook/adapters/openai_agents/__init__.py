"""The OpenAI Agents SDK. Its own functions are wrapped; the program's agents, tools and hooks are left as they are."""

import sys

from agent_hook.adapters.openai_agents.seams import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    # `agents` is also a likely name for a package of the program's own.
    if "agents.model_settings" not in sys.modules or not hasattr(sys.modules["agents.run"], "RunConfig"):
        return
    from agent_hook.adapters.openai_agents import approvals, built_in_tools, models, runner, tools, traces, turns

    for part in (runner, turns, models, tools, built_in_tools, approvals, traces):
        part.install()
