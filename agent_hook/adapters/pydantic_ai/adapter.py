"""The adapter itself. The package imports this module first, so that a failure to load can name these versions."""

from agent_hook import kit

ADAPTER = kit.Adapter("Pydantic AI", distribution="pydantic-ai-slim", tested=">=2.80,<3", falls_back=True)
