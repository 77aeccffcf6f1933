"""Google ADK: a runner's invocation as a run, its agents and workflow nodes as steps, tools, state and confirmations.

`runs.py` wraps the public `run_async` of runners and agents, and gives each runner a plugin that learns its tools.
`tools.py` wraps a tool's own `run_async`, since a plugin could not run a tool again. Model calls are left to the wire.
"""

from agent_hook.adapters.adk import adapter, runs, starting

__all__ = ["adapter", "runs", "starting"]
