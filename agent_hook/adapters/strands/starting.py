"""`start` for an agent, a graph or a swarm."""

import threading
from typing import Any

from agent_hook import kit
from agent_hook.adapters.strands.adapter import adapter


@adapter.starts("strands.agent.agent:Agent")
def _agent(agent: Any, **_: Any) -> "kit.Startable":
    first, in_use = list(agent.messages), threading.Lock()

    def run(text: str, thread: kit.Thread) -> Any:
        if not in_use.acquire(blocking=False):  # The agent itself holds the conversation, so it can only have one.
            raise kit.Refused("a Strands agent makes one run at a time; let the other end, or `abort` it")
        try:
            agent.messages = list(thread.memory or first)
            result = agent(text)
            thread.memory, thread.is_finished = agent.messages, result.stop_reason != "interrupt"
            return str(result).strip()
        finally:
            in_use.release()

    return kit.Startable(run)


@adapter.starts("strands.multiagent.base:MultiAgentBase")
def _team(team: Any, **_: Any) -> "kit.Startable":
    def run(text: str, thread: kit.Thread) -> Any:
        return {name: str(each.result).strip() for name, each in team(text).results.items()}

    return kit.Startable(run, has_turns=False)
