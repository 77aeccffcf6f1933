"""FastMCP's client, which repeats a call by itself when the server needs input."""

from agent_hook import kit
from agent_hook.adapters.mcp.calls import clients_call, wrap_calls

adapter = kit.Adapter("FastMCP", distribution="fastmcp", tested=">=4.2.12,<5")
wrap_calls(adapter, "fastmcp.client.client:Client", "call_tool_mcp", clients_call)
