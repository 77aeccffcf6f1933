"""What this adapter can do."""

from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="dreadnode",
    diagram="its loop, stop reasons, tools, delegation",
    hold="step, stall, stop reason, model, tool",
    edit="arguments, results, replies, messages; `say`",
    resume="none of its own",
)
