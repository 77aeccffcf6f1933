"""A file: a recording, or another tool's trace."""

import codecs
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import anyio.lowlevel
import msgspec

from agdbg.errors import BadInput
from agdbg.sources.foreign.formats import read_foreign
from agdbg.sources.source import Source
from agent_hook.home import home
from agent_hook.protocol.events import FORMAT_VERSION, Header, decode_line

_BYTES_PER_TURN = 256 * 1024
_LONGEST_HEADER = 4 * 2**20


class Recording(Source):
    """One of agdbg's own, or a foreign trace. Raises `BadInput` for a file that is neither."""

    def __init__(self, path: Path, on_progress: Callable[[float], None] = lambda fraction: None) -> None:
        super().__init__(path.name)
        self.file = path
        try:
            is_ours = not path.is_dir() and read_header(path)
            self._batches = read_file(path, 0) if is_ours else read_foreign(path, on_progress)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None

    async def follow(self) -> None:
        try:
            await feed(self, self._batches)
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
        first = next((line for line in iter(lambda: file.readline(_LONGEST_HEADER), b"") if line.strip()), b"")
    try:
        header = decode_line(first.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if isinstance(header, Header) and header.version > FORMAT_VERSION:
        raise BadInput(f"{path} is in format {header.version}; this agdbg reads up to {FORMAT_VERSION}, so upgrade it")
    return header if isinstance(header, Header) else None


def read_file(path: Path, offset: int) -> Iterator[tuple[bytes, float]]:
    """A recording's bytes from `offset`, each batch with the fraction done."""
    with path.open("rb") as file:
        file.seek(offset)
        while data := file.read(_BYTES_PER_TURN):
            is_first = file.tell() == len(data)
            yield (
                data.removeprefix(codecs.BOM_UTF8) if is_first else data,
                file.tell() / os.fstat(file.fileno()).st_size,
            )


async def feed(source: Source, batches: Iterator[tuple[bytes, float]]) -> None:
    """In turns, so that the screen stays responsive."""
    for data, source.loaded in batches:
        source.history.feed(data)
        source.on_change()
        await anyio.lowlevel.checkpoint()
    source.history.finish()


def recordings() -> list[Path]:
    """Oldest first."""
    return sorted((home() / "recordings").glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)
