"""`agdbg mcp`: the console, for a coding agent.

`tools` is the only module that knows the MCP SDK. A tool finds its target among the `sessions`, each of which is a
`Debugger` that stays connected between calls, and runs console lines there as `agdbg exec` does. `launching` starts a
program as `agdbg run` does for the screen, under a keeper that owns its pipes. Whatever comes back passes through
`answers`, which bounds it and marks it as data.
"""
