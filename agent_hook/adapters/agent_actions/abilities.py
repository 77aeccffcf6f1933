"""What this adapter can do."""

from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="agent-actions",
    diagram="its actions and guards",
    hold="action, model, tool",
    edit="prompts, a tool's data, results",
    resume="none",
)
