"""The per-user folder of discovery files, recordings and launches. Everything in it is private."""

import fcntl
import os
import tempfile
from pathlib import Path


def home() -> Path:
    if named := os.environ.get("AGDBG_HOME"):  # Every process of a launch is told, and so skips the import.
        return Path(named).absolute()
    import platformdirs

    return Path(platformdirs.user_state_dir("agdbg")).absolute()


def private_folder(name: str) -> Path:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = home() / name
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def write_all(descriptor: int, data: bytes) -> None:
    """On a disk that fills up, one `os.write` takes a part and raises nothing."""
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)


def write_private(path: Path, data: bytes) -> None:
    os.close(write_locked(path, data))


def write_locked(path: Path, data: bytes) -> int:
    """Publishes a whole file at once, locked for as long as the returned descriptor is open."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        write_all(descriptor, data)
        os.replace(draft, path)
    except OSError:
        os.close(descriptor)
        os.unlink(draft)
        raise
    return descriptor


def is_locked(path: Path) -> bool:
    """Whether the writer still lives. Unlike a pid, a lock is neither reused nor kept by a zombie."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
