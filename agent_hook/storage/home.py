"""The per-user folder of discovery files, recordings and launches. Everything in it is private."""

import os
from pathlib import Path

from agent_hook.storage.system import system

PLAN_FILE = "plan.json"
REPLAY_FILE = "replay.json"
"""Both are in a launch's folder. Code that must work where the hook cannot be imported spells them for itself."""


def home() -> Path:
    if named := os.environ.get("AGDBG_HOME"):  # Every process of a launch is told, and so skips the import.
        return Path(named).absolute()
    import platformdirs

    return Path(platformdirs.user_state_dir("agdbg")).absolute()


def private_folder(name: str) -> Path:
    system.make_private_folder(home())
    folder = home() / name
    system.make_private_folder(folder)
    return folder


def write_all(descriptor: int, data: bytes) -> None:
    """On a disk that fills up, one `os.write` takes a part and raises nothing."""
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)


def read_private(path: Path) -> bytes:
    """For a file that another process may be publishing, which `read_bytes` could fail at on Windows."""
    with open(system.open_to_read(path), "rb") as file:
        return file.read()


def write_private(path: Path, data: bytes) -> None:
    os.close(write_locked(path, data))


def write_locked(path: Path, data: bytes) -> int:
    """Publishes a whole file at once, locked for as long as the returned descriptor is open."""
    draft = path.with_name(f".{os.urandom(8).hex()}")
    descriptor = system.create_locked(draft)
    try:
        write_all(descriptor, data)
        system.replace(draft, path)
    except OSError:
        os.close(descriptor)
        os.unlink(draft)
        raise
    return descriptor


def is_locked(path: Path) -> bool:
    """Whether the writer still lives. Unlike a pid, a lock is neither reused nor kept by a zombie."""
    try:
        return system.is_locked(path)
    except FileNotFoundError:
        return False
