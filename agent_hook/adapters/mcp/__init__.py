"""MCP, at the client: each `tools/call` is a tool call, whatever the server and the transport.

A skipped or replayed call never reaches the server. Listing its tools and the handshake are left alone.
"""

from agent_hook.adapters.mcp import adapter, calls, elicitation

__all__ = ["adapter", "calls", "elicitation"]
