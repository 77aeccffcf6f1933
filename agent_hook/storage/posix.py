"""Files on Linux and macOS: modes keep them private, and `flock` says who has one.

It calls `flock` itself, because that is part of the protocol, and importing a library would slow every start.
"""

import contextlib
import fcntl
import os
from pathlib import Path

read_at, write_at, truncate, replace = os.pread, os.pwrite, os.ftruncate, os.replace


def make_private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def is_owned_by_user_or_system(path: Path) -> bool:
    return path.stat().st_uid in (0, os.getuid())


def open_to_read(path: Path) -> int:
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def open_to_append(path: Path) -> int:
    # O_NONBLOCK changes nothing for a file, but guards against blocking calls on an event loop accept it.
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)


def create_locked(path: Path) -> int:
    descriptor = _create(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        os.close(descriptor)
        os.unlink(path)
        raise
    return descriptor


def create_segment(path: Path) -> int:
    """A daemon closes every descriptor, and its next files get the lowest numbers. Ours must not be one of those."""
    descriptor = _create(path)
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, min(900, os.sysconf("SC_OPEN_MAX") * 3 // 4))
    finally:
        os.close(descriptor)


def _create(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


def is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def pin(descriptor: int) -> None:
    with contextlib.suppress(OSError):  # Where files cannot be locked, the cap cannot lock one to remove it either.
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def remove_unpinned(path: str) -> None:
    """Raises `OSError` if it is pinned."""
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
            raise FileExistsError("a new segment has taken the name")
        os.unlink(path)


def set_aside(path: Path, name: Path) -> bool:
    """Gives an open file a new name. Whether another file can now take the old one."""
    with contextlib.suppress(OSError):  # Then that segment is gone at once, and its gap is shown.
        os.link(path, name)
    return True
