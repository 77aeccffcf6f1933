"""Names the framework, and the versions of it that the adapter is tested with."""

from agent_hook import kit

adapter = kit.Adapter("Google ADK", distribution="google-adk", tested=">=2.17.1,<3", falls_back=True)
