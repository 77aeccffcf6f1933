"""What this adapter can do."""

from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="Pydantic AI",
    diagram="its loop, tools, delegation",
    hold="node, model, tool",
    edit="arguments, results, replies, deps and messages; `say`",
    resume="approvals and deferred tools",
)
