"""The adapter for agent-actions.

`workflows` makes a run of a workflow and a step of each action. When an action ends, it reads from the workflow's store
what became of each record. `record_calls` describes the model and tool calls that an action makes for its records.

Both wrap the framework's functions as they are imported, because its own events only report, and leave out the start
of parallel actions.
"""

from agent_hook.adapters.agent_actions import adapter, record_calls, workflows

__all__ = ["adapter", "record_calls", "workflows"]
