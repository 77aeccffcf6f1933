"""The adapter for the OpenAI Agents SDK.

`runner` makes a run of each call of the `Runner`, and `visits` a step of each visit to an agent. Inside a step,
`models`, `tools` and `built_in_tools` describe the calls. `approvals` holds a tool call that needs approval, and
`parked` keeps the run open while the program has that approval. What they all share about one run is in `run`.
`sessions` gives a replay copies of the stored conversations.

Each module wraps the SDK's functions as it is imported. Most of those are internal, because the public extension points
(`Model` and `on_invoke_tool`) lie inside the SDK's timeouts, which a hold there would trip, and `RunHooks` cannot
change an outcome.
"""

# `adapter` comes first, because it ends the loading if `agents` is not the SDK.
from agent_hook.adapters.openai_agents import (
    adapter,
    approvals,
    built_in_tools,
    models,
    runner,
    starting,
    tools,
    traces,
    visits,
)

__all__ = ["adapter", "approvals", "built_in_tools", "models", "runner", "starting", "tools", "traces", "visits"]
