"""`start` for an agent. Its dependencies are the `--context`."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER


@ADAPTER.starts("pydantic_ai.agent.abstract:AbstractAgent")
def _agent(agent: Any, **_: Any) -> "kit.Startable":
    async def run(text: str, thread: kit.Thread) -> Any:
        result = await agent.run(text, message_history=thread.memory, deps=thread.context, conversation_id=thread.id)
        thread.memory = result.all_messages()
        return result.output

    return kit.Startable(run, context=None if agent.deps_type in (object, type(None)) else agent.deps_type)
