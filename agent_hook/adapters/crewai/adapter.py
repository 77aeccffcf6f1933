"""Names the framework, the versions that the adapter is tested with, and what a replay must not write to."""

from agent_hook import kit
from agent_hook.kit import stored

# Even `recall` writes: it marks what it finds as used.
_MEMORY_WRITES = ("remember", "remember_many", "recall", "forget", "update", "reset", "reset_all")
_FLOW_WRITES = ("save_state", "save_pending_feedback", "clear_pending_feedback")

guard = stored.Guard(
    {
        "crewai.memory.unified_memory:Memory": _MEMORY_WRITES,
        "crewai.flow.persistence.base:FlowPersistence": _FLOW_WRITES,
    }
)
adapter = kit.Adapter(
    "CrewAI", distribution="crewai", tested=">=1.15.44,<2", falls_back=True, on_fall_back=guard.apply_where_found
)
guard.apply()
