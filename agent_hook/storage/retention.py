"""The disk cap. It removes only what the hook and `agdbg run` wrote by themselves, oldest first.

Whoever writes or reads a recording holds a shared lock on it, and only what can be locked is removed. So a killed
holder leaves no stale claim.
"""

import contextlib
import math
import os
import queue
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from agent_hook.shield import fails_open, say
from agent_hook.storage.discovery import live_processes
from agent_hook.storage.home import home, is_locked
from agent_hook.storage.recording_files import AUTOMATIC_NAME, SegmentFile
from agent_hook.storage.replay_settings import read_settings
from agent_hook.storage.system import system

DEFAULT_CAP = 2 * 2**30
MOST_FILES = 20_000
"""Each process looks at them all when it starts."""
_LEAST_CAP = 64 * 2**10
_LAUNCH_KEPT_SECONDS = 7 * 24 * 3600
_LAUNCH_NAME = re.compile(r"launch-[a-z0-9_]{8}")
_LOOKS_PER_CAP = 16


def disk_cap() -> float:
    """In bytes. Raises `ValueError` for a setting that is not a size."""
    text = os.environ.get("AGDBG_DISK_CAP", "").strip()
    if text.lower() in ("", "none"):
        return math.inf if text else DEFAULT_CAP
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?", text.lower())
    cap = float(size[1]) * 1024 ** (1 + "kmgt".index(size[2])) if size else 0
    if cap < _LEAST_CAP:
        raise ValueError(f"AGDBG_DISK_CAP={text} is not `none` or a size of 64K or more, such as 500M or 10G")
    return float(cap)


class Pruner:
    """Keeps to the cap from a thread of its own, so that the agent never waits for it."""

    def __init__(self, tell: Callable[[str], object] = say) -> None:
        """`tell` is called once, from that thread, when something is first removed."""
        self._tell: Callable[[str], object] | None = tell
        try:
            self._cap = disk_cap()
        except ValueError as error:  # The default could remove what a larger cap was meant to keep.
            say(f"{error}, so no recording is removed.")
            self._cap = math.inf
        self.segment_bytes = self._cap / 4
        self.bytes_between_looks = self._cap / _LOOKS_PER_CAP
        self._requests: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()

    def start(self) -> None:
        self.request()
        threading.Thread(target=self._serve, name="agdbg-pruner", daemon=True).start()

    def request(self) -> None:
        self._requests.put(None)

    def finish(self, deadline: float) -> None:
        """Lets it do what was asked for, or programs that are always brief would never prune."""
        done = threading.Event()
        self._requests.put(done)
        done.wait(max(0.0, deadline - time.monotonic()))

    def _serve(self) -> None:
        while True:
            requests = [self._requests.get(), *(self._requests.get() for _ in range(self._requests.qsize()))]
            if None in requests and (removed := prune(self._cap)) and self._tell:
                tell, self._tell = self._tell, None
                fails_open(tell)(
                    f"the disk cap removed the oldest of the recordings and output in {home()} ({removed} so far). "
                    "AGDBG_DISK_CAP changes it, and `agdbg export FILE -o PATH` keeps a recording."
                )
            for done in filter(None, requests):
                done.set()


class _File(NamedTuple):
    modified: int
    number: float
    """Orders the segments that one tick of the file system's clock saw."""
    size: int
    path: str


@fails_open
def prune(cap: float) -> int:
    """Returns how many files it removed."""
    recordings, launches = list(_recordings()), list(_launches())
    running = {process.launch for process in live_processes()}
    ended = [each for each in launches if str(each) not in running and not _has_keeper_or_screen(each)]
    for folder in ended:
        with contextlib.suppress(OSError):
            # Not sooner: a supervisor may yet start a worker, which must find its breakpoints and its replay there.
            if time.time() - folder.stat().st_mtime > _LAUNCH_KEPT_SECONDS:
                import shutil  # It loads three compressors, and most starts have nothing to remove.

                shutil.rmtree(folder)
    launch_files = [file for folder in launches for file in _files(folder)]
    # The room left over is for what is written before the next look.
    excess = sum(file.size for file in (*recordings, *launch_files)) - cap * (1 - 2 / _LOOKS_PER_CAP)
    surplus = len(recordings) - MOST_FILES
    if cap == math.inf or (excess <= 0 and surplus <= 0):
        return 0
    outputs = {str(folder / "output.log") for folder in ended}
    needed = {*_parents(recordings), *_about_to_be_replayed(launches, ended)}
    removed = 0
    for file in sorted([*recordings, *(file for file in launch_files if file.path in outputs)]):
        if excess <= 0 and surplus <= 0:
            break
        name = AUTOMATIC_NAME.fullmatch(os.path.basename(file.path))
        if file.size and (name is None or needed.isdisjoint({name[0], name["recording"]})) and _remove(file.path):
            excess, surplus, removed = excess - file.size, surplus - (name is not None), removed + 1
    return removed


def _files(folder: Path) -> Iterator[_File]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                status, number = entry.stat(follow_symlinks=False), entry.name.rpartition(".")[2]
                if stat.S_ISREG(status.st_mode):
                    order = int(number) if number.isdecimal() else math.inf
                    yield _File(status.st_mtime_ns, order, status.st_size, entry.path)


def _recordings() -> Iterator[_File]:
    return (file for file in _files(home() / "recordings") if AUTOMATIC_NAME.fullmatch(os.path.basename(file.path)))


def _launches() -> Iterator[Path]:
    folders = (home() / "launches").glob("launch-*")
    return (each for each in folders if _LAUNCH_NAME.fullmatch(each.name) and each.is_dir() and not each.is_symlink())


def _has_keeper_or_screen(launch: Path) -> bool:
    return is_locked(launch / "keeper.lock") or is_locked(launch / "screen.lock")


def _parents(recordings: list[_File]) -> Iterator[str]:
    """The recordings that these are forks or replays of."""
    for file in recordings:
        with contextlib.suppress(OSError):
            header = SegmentFile.open(Path(file.path)).header if file.path.endswith("-replay.jsonl") else None
            if header is not None and header.replay_of is not None:
                yield os.path.basename(os.path.realpath(header.replay_of))


def _about_to_be_replayed(launches: list[Path], ended: list[Path]) -> Iterator[str]:
    """By a program that has not yet reached its agent, or that can be restarted."""
    for launch in launches:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            settings = read_settings(launch)
            if settings is not None and (launch not in ended or not any(launch.glob("process-*.json"))):
                yield os.path.basename(os.path.realpath(settings.file))


def _remove(path: str) -> bool:
    """Whether it is gone. Whoever writes or reads a recording has pinned it."""
    try:
        system.remove_unpinned(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
