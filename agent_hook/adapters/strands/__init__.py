"""Strands Agents: its agents, graphs and swarms as runs, with their state, tools and interrupts.

`runs.py` wraps `stream_async`, which every way to call an agent goes through, and `tools.py` is a middleware. Model
calls are left to the wire.
"""

from agent_hook.adapters.strands import adapter, runs, starting, tools

__all__ = ["adapter", "runs", "starting", "tools"]
