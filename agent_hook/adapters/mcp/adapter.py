"""The adapter, which this package's modules share."""

from agent_hook import kit

adapter = kit.Adapter("MCP", distribution="mcp", tested=">=1.30,<3")
