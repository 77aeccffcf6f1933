"""Pydantic AI: its runs, the nodes of its loop, model requests, tools, approvals and deferred tools.

Every way to run an agent goes through `Agent.iter`, where `runs.py` makes a `WatchedRun`. The other modules find that
object again from a `RunContext`, and describe what happens in the run: `nodes.py` the steps, `requests.py` and
`streamed_requests.py` the model calls, `tools.py` the tool calls, and `deferred.py` the approvals. For a replay,
`answers.py` keeps replies and errors, and `tool_effects.py` keeps what a tool did to its run.

The adapter wraps methods and adds no capability, because a capability's hooks lie in the wrong places: a node is
streamed outside `wrap_node_run`, a wrapper model would be held inside the request's timeout, and a handler of deferred
calls changes where `run_stream` stops.
"""

from agent_hook.adapters.pydantic_ai import adapter, deferred, nodes, requests, runs, starting, streamed_requests, tools

__all__ = ["adapter", "deferred", "nodes", "requests", "runs", "starting", "streamed_requests", "tools"]
