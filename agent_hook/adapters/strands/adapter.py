"""Names the framework, and the versions of it that the adapter is tested with."""

import sys

from agent_hook import kit

adapter = kit.Adapter("Strands Agents", distribution="strands-agents", tested=">=1.70,<2", falls_back=True)

# A program may have a module of its own that is called `strands`.
if "strands.agent.agent" not in sys.modules:
    adapter.decline()
