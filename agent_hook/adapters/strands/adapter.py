"""Names the framework, the versions that the adapter is tested with, and what a replay must not write to."""

import sys

from agent_hook import kit
from agent_hook.kit import stored

guard = stored.Guard(
    {
        "strands.session.session_repository:SessionRepository": [
            f"{verb}_{noun}"
            for verb in ("create", "update", "delete")
            for noun in ("session", "agent", "message", "multi_agent")
        ],
        "strands.storage.local_file_storage:LocalFileStorage": ("write", "delete"),
    }
)
adapter = kit.Adapter(
    "Strands Agents",
    distribution="strands-agents",
    tested=">=1.70,<2",
    falls_back=True,
    on_fall_back=guard.apply_where_found,
)

# A program may have a module of its own that is called `strands`.
if "strands.agent.agent" not in sys.modules:
    adapter.decline()
guard.apply()
