"""`start` for an agent. Each thread has a trajectory of its own."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.dreadnode.adapter import ADAPTER


@ADAPTER.starts("dreadnode.agents.agent:Agent")
def _agent(agent: Any, **_: Any) -> "kit.Startable":
    async def run(text: str, thread: kit.Thread) -> Any:
        if thread.memory is None:
            agent.reset()
            thread.memory = agent.trajectory
        return (await agent.run(text, trajectory=thread.memory)).messages[-1].content

    return kit.Startable(run)
