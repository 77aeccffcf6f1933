"""The adapter, which this package's modules share."""

import sys

from agent_hook import kit

adapter = kit.Adapter("MCP", distribution="mcp", tested=">=1.30,<3")
if not hasattr(sys.modules["mcp"], "ClientSession"):  # The program has a module of its own with that name.
    adapter.decline()
