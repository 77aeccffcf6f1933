"""Finds the SDK's internals, and says what is lost when one is gone."""

import sys
from typing import Any

from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="OpenAI Agents SDK",
    diagram="agents, handoffs, tools",
    hold="agent, model, tool",
    edit="context, arguments, results, replies; `say`",
    resume="`needs_approval`",
)


def find(module: str, *names: str, without: str, loses: tuple[str, ...] = ()) -> Any:
    """The SDK's `module` if it has all these names, which may be dotted. Otherwise None."""
    # Not imported: the package `agents` may itself be only half imported.
    found = sys.modules.get(f"agents.{module}")
    for name in names:
        member = found
        for part in name.split("."):
            member = getattr(member, part, None)
        if member is None:
            ABILITIES.lose(f"{module}.{name}", without, loses)
            return None
    return found
