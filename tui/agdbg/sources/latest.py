"""Finds the latest recording, of any program or of one by its name."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from agdbg.errors import BadInput
from agdbg.sources.recording import read_header, recordings
from agent_hook.protocol.events import Header, Renamed

LAST = "last"


@dataclass
class Made:
    """A recording in the per-user folder."""

    path: Path
    header: Header
    names: list[str]
    has_run: bool

    def is_called(self, name: str) -> bool:
        return name in (LAST, str(self.header.pid), *self.names, *(Path(each).stem for each in self.names))


def latest(name: str) -> Made | None:
    """Of a program with several processes, the outermost one that ran an agent: a reloader's own is empty."""
    found = next((each for each in _newest_first() if each.is_called(name)), None)
    if found is None or not found.header.lineage or (found.has_run and len(found.header.lineage) == 1):
        return found
    # A name picks that process, and what it started; `last` picks the whole program.
    root = found.header.lineage[: 1 if name == LAST else None]
    family = [each for each in _newest_first() if each.has_run and each.header.lineage[: len(root)] == root]
    return min(family, key=lambda each: len(each.header.lineage), default=found)


def recorded_names() -> list[str]:
    return list(dict.fromkeys(name for each in _newest_first() for name in each.names))


def _newest_first() -> Iterator[Made]:
    """Without replays, or `--replay last` would go on to replay its own result. A fork is a new run."""
    for path in reversed(recordings()):
        with contextlib.suppress(BadInput, OSError, msgspec.DecodeError):
            header = read_header(path)
            if header and (header.replay_of is None or header.live_from is not None):
                yield _read_opening(path, header)


def _read_opening(path: Path, header: Header) -> Made:
    made = Made(path, header, [header.name], has_run=header.continues is not None)
    with path.open("rb") as file:
        for line in file:
            made.has_run |= line.startswith(b'{"type":"start"')
            if made.has_run:
                break
            if line.startswith(b'{"type":"renamed"'):
                made.names.append(msgspec.json.decode(line, type=Renamed).name)
    return made
