"""Names the framework, and the versions of it that the adapter is tested with."""

import sys

from agent_hook import kit

adapter = kit.Adapter("OpenAI Agents SDK", distribution="openai-agents", tested=">=0.21,<0.31", falls_back=True)

# A program may well have a package of its own that is called `agents`.
if "agents.model_settings" not in sys.modules or not hasattr(sys.modules["agents.run"], "RunConfig"):
    adapter.decline()
