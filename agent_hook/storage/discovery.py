"""How a listening process announces itself, and how the debugger finds it."""

import contextlib
import os
from pathlib import Path

import msgspec

from agent_hook.storage.home import home, is_locked, private_folder, read_private, write_locked, write_private


class Announcement(msgspec.Struct, kw_only=True, frozen=True):
    pid: int
    name: str
    url: str
    token: str
    recording: str | None = None
    started: float = 0.0
    parent_pid: int = 0
    launch: str | None = None
    """The folder of the `agdbg run` that this process belongs to."""


class DiscoveryFile:
    def __init__(self, announcement: Announcement) -> None:
        # Containers that share a home repeat pids.
        self._path = private_folder("live") / f"{announcement.pid}-{os.urandom(4).hex()}.json"
        self._lock = write_locked(self._path, msgspec.json.encode(announcement))

    def exists(self) -> bool:
        return self._path.exists()

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # Once it is unlocked, it counts as gone.
            self._path.unlink()

    def disown(self) -> None:
        """In a forked child, which must not keep its parent looking alive."""
        os.close(self._lock)


def announce(announcement: Announcement) -> DiscoveryFile:
    if announcement.launch is not None:  # This copy outlives the process, so a screen finds even one that was brief.
        copy = Path(announcement.launch, f"process-{announcement.started}-{announcement.pid}.json")
        with contextlib.suppress(FileNotFoundError):  # The launch's folder may have been deleted.
            write_private(copy, msgspec.json.encode(announcement))
    return DiscoveryFile(announcement)


def live_processes() -> list[Announcement]:
    """Oldest first. The files of dead processes are removed on the way."""
    found = []
    for path in (home() / "live").glob("[!.]*.json"):
        try:
            if is_locked(path):
                found.append(msgspec.json.decode(read_private(path), type=Announcement))
            else:
                path.unlink(missing_ok=True)
        except (OSError, msgspec.DecodeError):
            continue
    return sorted(found, key=lambda announcement: announcement.started)
