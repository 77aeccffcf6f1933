"""CrewAI: crews, flows and lone agents as runs, agents' turns and flows' methods as steps, tools and human input.

It wraps methods and registers none of CrewAI's hooks, because those swallow a hook's error and then run the tool,
cannot run a tool again, and are cleared by programs. Model calls are left to the wire.
"""

from agent_hook.adapters.crewai import adapter, crews, flows, starting, storage, tools

__all__ = ["adapter", "crews", "flows", "starting", "storage", "tools"]
