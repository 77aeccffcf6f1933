"""A replay stops before it writes to a session that outlives the process."""

from strands.session.session_repository import SessionRepository
from strands.storage.local_file_storage import LocalFileStorage

from agent_hook.kit import stored

_WRITES = [
    f"{verb}_{noun}"
    for verb in ("create", "update", "delete")
    for noun in ("session", "agent", "message", "multi_agent")
]

stored.guard(SessionRepository, *_WRITES)
stored.guard(LocalFileStorage, "write", "delete")
