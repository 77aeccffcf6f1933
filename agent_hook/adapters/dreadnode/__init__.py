"""dreadnode 2.x: its agents' runs and steps, generations and tool calls.

Every way to run an agent goes through `Agent.stream`, where `runs.py` makes a `WatchedRun` and records the events that
pass. `loop.py` opens and closes the steps from inside the agent's loop. `generations.py` and `tools.py` describe model
and tool calls, also those made without an agent, and `messages.py` turns messages into data that the user can edit.

The adapter wraps methods and adds no hook. Hooks are listed in `agent.hooks` and cannot stand in for a generation, and
skipping one of several parallel tools through them loses the others' results.
"""

from agent_hook.adapters.dreadnode import adapter, generations, loop, runs, starting, tools

__all__ = ["adapter", "generations", "loop", "runs", "starting", "tools"]
