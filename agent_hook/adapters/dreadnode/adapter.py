"""The adapter itself. The package imports this module first, so that a failure to load can name these versions."""

from agent_hook import kit

ADAPTER = kit.Adapter("dreadnode", distribution="dreadnode", tested=">=2.0.40,<3", falls_back=True)
