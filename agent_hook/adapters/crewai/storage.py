"""A replay leaves the log of the latest kickoff alone."""

from typing import Any

from crewai.utilities.task_output_storage_handler import TaskOutputStorageHandler

from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit import recorded


@adapter.patch(TaskOutputStorageHandler, "update", "reset", without="keep a replay out of the log of task outputs")
def _logging(original: Any) -> Any:
    """Every kickoff replaces that log, and only `crewai replay` reads it."""
    return lambda *args, **options: None if recorded.beginning() else original(*args, **options)
