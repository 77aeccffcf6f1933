"""Names the framework, the versions that the adapter is tested with, and what a replay must not write to."""

from agent_hook import kit
from agent_hook.kit import stored

guard = stored.Guard(
    {
        "google.adk.sessions.base_session_service:BaseSessionService": (
            "create_session",
            "delete_session",
            "append_event",
            "append_events",
        ),
        "google.adk.artifacts.base_artifact_service:BaseArtifactService": ("save_artifact", "delete_artifact"),
        "google.adk.memory.base_memory_service:BaseMemoryService": (
            "add_session_to_memory",
            "add_events_to_memory",
            "add_memory",
            "delete_memory",
        ),
    },
    harmless=("InMemory", "Buffered", "Forwarding"),  # The last two hand each write to another service.
)
adapter = kit.Adapter(
    "Google ADK", distribution="google-adk", tested=">=2.17.1,<3", falls_back=True, on_fall_back=guard.apply_where_found
)
guard.apply()
