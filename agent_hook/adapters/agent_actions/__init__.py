"""agent-actions: a workflow's actions, the model and tool calls made for each record, and what became of it.

Its events only report, and leave out the start of parallel actions, so this wraps. `graph`, `ledger` and `states`
need no agent-actions, and also serve the debugger's reader of a workflow's folder.
"""
