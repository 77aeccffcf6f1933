"""Names the framework, the versions that the adapter is tested with, and what a replay must not write to."""

import sys

from agent_hook import kit
from agent_hook.kit import stored

# With the adapter, a replay has copies of the sessions instead.
guard = stored.Guard({"agents.memory.session:SessionABC": ("add_items", "pop_item", "clear_session")})
adapter = kit.Adapter(
    "OpenAI Agents SDK",
    distribution="openai-agents",
    tested=">=0.21,<0.31",
    falls_back=True,
    on_fall_back=guard.apply_where_found,
)

# A program may well have a package of its own that is called `agents`.
if "agents.model_settings" not in sys.modules or not hasattr(sys.modules["agents.run"], "RunConfig"):
    adapter.decline()
