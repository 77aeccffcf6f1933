from agent_hook.adapters.abilities import Abilities

ABILITIES = Abilities(
    name="transitions",
    diagram="its states, nested and parallel, with events and guards",
    hold="transition",
    edit="the model's fields, an event's payload",
    resume="at rest: `send` any event that it accepts",
)
