"""A file: a recording, or another tool's trace."""

import codecs
import contextlib
import re
from collections.abc import Callable
from pathlib import Path

from agdbg.errors import BadInput
from agdbg.sources.damage import Mender
from agdbg.sources.source import Source, let_the_screen_catch_up
from agent_hook.protocol.decoding import UNREADABLE, decode_line, known_lines
from agent_hook.protocol.events import FORMAT_VERSION, Header
from agent_hook.storage.home import home
from agent_hook.storage.recording_files import LONGEST_HEADER, RecordingFiles

_EARLY_LINE = re.compile(rb'\{"type":"\w+",(?:"seq":\d+,"time":|"id":\d+,"value":)')


class FileSource(Source):
    """One of agdbg's own, or a foreign trace. Raises `BadInput` for a file that is neither."""

    def __init__(self, path: Path, on_progress: Callable[[float], None] = lambda fraction: None) -> None:
        super().__init__(path.name)
        self.file = path
        self._files: RecordingFiles | None = None
        try:
            if not path.is_dir() and (read_header(path) or _has_only_lost_its_header(path)):
                self._files = RecordingFiles(path).pin()
                self._batches = Mender(path, self._files, self.history).batches()
            else:
                from agdbg.sources.foreign.formats import read_foreign

                self._batches = read_foreign(path, on_progress)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None

    async def follow(self) -> None:
        try:
            for data, loaded in self._batches:  # In turns, so that the screen stays responsive.
                self.loaded = loaded
                self.history.feed(data)
                self.on_change()
                await let_the_screen_catch_up()
            self.history.finish()
            latest = self._files.segments[-1].header if self._files else None
            self.note_lost_events(latest.lost_events if latest else 0)
        except (OSError, BadInput) as error:
            self.become("failed", f"{self.file}: {error}")
        else:
            self.become("recording")


def read_header(path: Path) -> Header | None:
    """None if the file does not begin as a recording does."""
    if not path.is_file():
        path.stat()
        raise BadInput(f"{path} is not a regular file")
    with path.open("rb") as file:
        first = next((line for line in iter(lambda: file.readline(LONGEST_HEADER), b"") if line.strip()), b"")
    try:
        header = decode_line(first.removeprefix(codecs.BOM_UTF8))
    except UNREADABLE:
        return None
    if isinstance(header, Header) and header.version > FORMAT_VERSION:
        raise BadInput(f"{path} is in format {header.version}; this agdbg reads up to {FORMAT_VERSION}, so upgrade it")
    return header if isinstance(header, Header) else None


def _has_only_lost_its_header(path: Path) -> bool:
    with path.open("rb") as file:
        first, second = file.readline(LONGEST_HEADER), file.readline(LONGEST_HEADER)
    return bool(first.strip()) and not known_lines([first]) and bool(_EARLY_LINE.match(second))


def recordings() -> list[Path]:
    """Oldest first."""
    modified = {}
    for path in (home() / "recordings").glob("[!.]*.jsonl"):
        with contextlib.suppress(FileNotFoundError):  # The disk cap has just removed it.
            modified[path] = path.stat().st_mtime_ns
    return sorted(modified, key=modified.__getitem__)
