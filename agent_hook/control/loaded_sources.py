"""The program's own files as they were when it loaded them, so that a later save can be told from what is running."""

import contextlib
import os
import sys
import threading
import time
from types import ModuleType

from msgspec import Struct

from agent_hook.capture.locations import is_program_file
from agent_hook.capture.scalars import safe_text
from agent_hook.storage.process_lineage import birth_of, lineage
from agent_hook.unguarded import off_the_loop


class LoadedFile(Struct, eq=False):
    path: str
    versions: list[bytes]
    """What was loaded, and then what each `reload` read."""
    stamp: tuple[int, int]
    is_doubtful: bool
    """It was saved between the start of the hook and this reading, so the program may have loaded an earlier text."""
    differs: bool = False
    """The file on disk is not the latest version."""
    left_out: list[str] = []
    """The changes that the latest `reload` could not make."""

    def look_again(self) -> None:
        # A file that is gone may be in the middle of being saved, and holds no new code either way.
        with contextlib.suppress(OSError):
            if (stamp := _stamp(self.path)) != self.stamp:
                self.stamp, self.differs = stamp, self.is_unchecked or read(self.path) != self.versions[-1]

    def note_reload(self, source: bytes, left_out: list[str]) -> None:
        with lock:
            self.versions += [source] * (self.is_unchecked or source != self.versions[-1])
            # It may have been saved again meanwhile, so the next look reads it whatever its stamp.
            self.stamp, self.differs, self.left_out = (0, 0), False, left_out

    @property
    def is_unchecked(self) -> bool:
        return self.is_doubtful and len(self.versions) == 1


lock = threading.RLock()
"""Never held while the program's own code runs."""
files: dict[str, LoadedFile] = {}
_modules_seen: object = None
_last_look: float | None = None


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_mtime_ns, status.st_size


def program_modules() -> list[tuple[str, ModuleType]]:
    """Each with its file. A lazy module is not woken."""
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    paths = [vars(each).get("__file__") for each in modules]
    return [
        (path, module)
        for path, module in zip(paths, modules, strict=True)
        if isinstance(path, str) and not path.endswith((".pyc", ".so", ".pyd")) and is_program_file(path)
    ]


@off_the_loop()
def note_new_files() -> None:
    """Called often from the hook's own threads, so that each file is read soon after the program has loaded it."""
    global _modules_seen, _last_look
    with lock:
        since, _last_look = _last_look or birth_of(lineage()[-1]), time.time()
        seen = len(sys.modules), getattr(sys.modules.get("__main__"), "__file__", None)
        if seen == _modules_seen:
            return
        _modules_seen = seen
        for path, _ in program_modules():
            if path not in files:
                with contextlib.suppress(OSError):
                    stamp = _stamp(path)
                    is_doubtful = since < stamp[0] / 1e9 <= _last_look
                    files[path] = LoadedFile(path, [read(path)], stamp, is_doubtful, differs=is_doubtful)


@off_the_loop()
def changed() -> list[LoadedFile]:
    with lock:
        note_new_files()
        for file in files.values():
            file.look_again()
        return [file for file in files.values() if file.differs]


def changed_paths() -> list[str]:
    return [safe_text(file.path) for file in changed()]
