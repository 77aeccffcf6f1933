"""The recordings of a program's worker processes. Which worker gets which task is chance, so they are pooled."""

import contextlib
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.events import Header
from agent_hook.replay.matching import is_optional
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording
from agent_hook.storage.process_lineage import birth_of
from agent_hook.unguarded import off_the_loop

_LONGEST_HEADER = 2**20
_LOOK_SECONDS = 0.002


def relatives(file: Path, lineage: list[str]) -> Iterator[tuple[Path, list[str]]]:
    """The recordings in its folder that have the same outermost process, one for each process."""
    seen = {lineage[-1]} if lineage else set()
    for path in sorted(file.parent.glob("*.jsonl")) if lineage else ():
        with contextlib.suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            if not path.is_file():
                continue
            with path.open("rb") as opened:
                header = decode_line(opened.readline(_LONGEST_HEADER))
            if isinstance(header, Header) and header.lineage[:1] == lineage[:1] and header.lineage[-1] not in seen:
                seen.add(header.lineage[-1])
                yield path, header.lineage


def children_of(recording: Recording) -> list[Recording]:
    own = recording.lineage
    return [Recording(path) for path, other in relatives(recording.file, own) if own[-1] in other]


def siblings_of(recording: Recording) -> list[Recording]:
    """Workers that lived beside this one. Those that a reloader started before or after it are not."""
    own = recording.lineage
    others = (Recording(path) for path, other in relatives(recording.file, own) if other[:-1] == own[:-1])
    return [each for each in others if birth_of(each.lineage[-1]) < recording.ended and birth_of(own[-1]) < each.ended]


class Pool:
    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings
        runs = sorted((run for each in recordings for run in each.top.children), key=lambda run: run.time)
        implicit = [run for run in runs if run.is_implicit]
        self.runs = [run for run in runs if run not in implicit]
        loose = sorted((call for run in implicit for call in run.children), key=lambda call: call.time)
        self.tasks = [*self.runs, *loose]
        """What one process may take whole: a run, or a call outside any."""
        for task in self.tasks:
            task.is_on_side_branch = task.is_pooled = True
        for run in runs:
            run.isolate()
        for run in implicit:
            while run.ended_calls:  # They may now begin and end in different processes.
                run.ended_calls.pop().begun_before_end.clear()
        if implicit:
            self.runs.append(Recorded(0, "run", implicit[0].name, start=implicit[0].start, children=loose))

    def left_over(self, parent: Recording | None, taken: set[int]) -> list[Recorded]:
        """Not what was done for a call that is answered, or after the program's end."""
        untaken = {task for number, task in enumerate(self.tasks) if number not in taken and not is_optional(task)}
        left = []
        for child in self.recordings:
            above = [
                each for each in filter(None, [parent, *self.recordings]) if each.lineage[-1] in child.lineage[:-1]
            ]
            calls = [call for each in above for call in each.top.descendants() if call.kind in ("model", "tool")]
            spans = [(call.time, call.end.time if call.end else math.inf) for call in calls if not call.is_observed]
            spans += [(each.ended, math.inf) for each in above]
            tasks = filter(untaken.__contains__, child.top.descendants())
            left += [task for task in tasks if not any(start < task.time < end for start, end in spans)]
        return left


class Claims:
    """A lock across a launch's processes, under which each sees the tasks that the others have taken."""

    def __init__(self, path: Path, pool: Pool) -> None:
        self._path = path
        self._tasks = pool.tasks
        self._untaken = set(range(len(pool.tasks)))
        self._read = 0
        self._lock = threading.RLock()
        self._depth = 0

    @off_the_loop()
    def __enter__(self) -> None:
        import filelock

        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self._file: IO[bytes] = self._path.open("a+b")
            filelock.lock_descriptor(self._file.fileno(), poll_interval=_LOOK_SECONDS)  # Closing the file frees it.
            self._file.seek(self._read)
            for number in map(int, self._file.read().split()):
                self._tasks[number].is_met = self._tasks[number].is_done = True
                self._untaken.discard(number)

    @off_the_loop()
    def __exit__(self, *_: object) -> None:
        try:
            if self._depth == 1:
                with self._file:
                    taken = {number for number in self._untaken if self._tasks[number].is_met}
                    self._untaken -= taken
                    self._file.write(b"".join(b"%d\n" % number for number in taken))
                    self._read = self._file.tell()
        finally:
            self._depth -= 1
            self._lock.release()


def read_claims(launch: Path) -> set[int]:
    return {int(number) for path in launch.glob("claims-*") for number in path.read_bytes().split()}
