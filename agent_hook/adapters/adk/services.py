"""A replay stops before it writes to a session, an artifact or a memory that outlives the process."""

from google.adk.artifacts.base_artifact_service import BaseArtifactService
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.sessions.base_session_service import BaseSessionService

from agent_hook.kit import stored

_HARMLESS = ("InMemory", "Buffered", "Forwarding")
"""The last two hand each write to another service."""
_WRITES = {
    BaseSessionService: ("create_session", "delete_session", "append_event", "append_events"),
    BaseArtifactService: ("save_artifact", "delete_artifact"),
    BaseMemoryService: ("add_session_to_memory", "add_events_to_memory", "add_memory", "delete_memory"),
}

for _base, _writes in _WRITES.items():
    stored.guard(_base, *_writes, harmless=_HARMLESS)
