"""A replay stops before it writes to a memory or a saved flow, and leaves the log of the latest kickoff alone."""

from typing import Any

from crewai.flow.persistence.base import FlowPersistence
from crewai.memory.unified_memory import Memory
from crewai.utilities.task_output_storage_handler import TaskOutputStorageHandler

from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit import recorded, stored

# Even `recall` writes: it marks what it finds as used.
stored.guard(Memory, "remember", "remember_many", "recall", "forget", "update", "reset", "reset_all")
stored.guard(FlowPersistence, "save_state", "save_pending_feedback", "clear_pending_feedback")


@adapter.patch(TaskOutputStorageHandler, "update", "reset", without="keep a replay out of the log of task outputs")
def _logging(original: Any) -> Any:
    """Every kickoff replaces that log, and only `crewai replay` reads it."""
    return lambda *args, **options: None if recorded.beginning() else original(*args, **options)
