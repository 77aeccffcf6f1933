"""dreadnode 2.x: its agents' runs and steps, generations and tool calls.

Its hooks would reach part of this, but they are listed in `agent.hooks`, cannot stand in for a generation, and
skipping one of several parallel tools through them loses the others' results. So this wraps.
"""

from agent_hook.adapters.dreadnode import generations, loop, runs, timeouts, tools
from agent_hook.adapters.dreadnode.abilities import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    for part in (runs, loop, generations, tools, timeouts):
        part.install()
