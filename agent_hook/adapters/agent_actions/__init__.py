"""agent-actions: a workflow's actions, the model and tool calls made for each record, and what became of it.

Its events only report, and leave out the start of parallel actions, so this wraps. `graph`, `ledger` and `states`
need no agent-actions, and also serve the debugger's reader of a workflow's folder.
"""

from agent_hook.adapters.agent_actions.abilities import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    from agent_hook.adapters.agent_actions import seams

    seams.install()
