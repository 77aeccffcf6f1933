"""Names the framework, and the versions of it that the adapter is tested with."""

from agent_hook import kit

adapter = kit.Adapter("CrewAI", distribution="crewai", tested=">=1.15.44,<2", falls_back=True)
