"""`start` for an agent. After a handoff, the next turn goes to the agent that answered last."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.openai_agents.adapter import adapter


@adapter.starts("agents.agent:Agent")
def _agent(agent: Any, **_: Any) -> "kit.Startable":
    from agents import RunConfig, Runner

    async def run(text: str, thread: kit.Thread) -> Any:
        speaker, earlier = thread.memory or (agent, [])
        items: Any = [*earlier, {"role": "user", "content": text}]
        result = await Runner.run(speaker, items, run_config=RunConfig(group_id=thread.id))
        thread.memory, thread.is_finished = (result.last_agent, result.to_input_list()), not result.interruptions
        return result.final_output

    return kit.Startable(run)
