"""A recording on disk."""

import codecs
from pathlib import Path

import anyio.lowlevel
import msgspec

from agdbg.errors import BadInput
from agdbg.model.history import History
from agdbg.sources.source import Source
from agent_hook.home import home
from agent_hook.protocol.events import FORMAT_VERSION, Header, decode_line

_BYTES_PER_TURN = 256 * 1024
_LONGEST_HEADER = 4 * 2**20


class Recording(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(read_header(path).name)
        self.path = path

    async def follow(self) -> None:
        try:
            await feed_from_file(self.history, self.path)
        except (OSError, BadInput) as error:
            self.become("failed", f"{self.path}: {error}")
        else:
            self.become("recording")


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            first = next((line for line in iter(lambda: file.readline(_LONGEST_HEADER), b"") if line.strip()), b"")
        header = decode_line(first.decode("utf-8-sig").encode())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, which a recording is") from None
    except (msgspec.DecodeError, RecursionError):
        header = None
    if not isinstance(header, Header):
        problem = "its first line is not a recording's header" if first else "it is empty"
        raise BadInput(f"{path} is not an agdbg recording: {problem}")
    if header.version > FORMAT_VERSION:
        raise BadInput(f"{path} is in format {header.version}; this agdbg reads up to {FORMAT_VERSION}, so upgrade it")
    return header


async def feed_from_file(history: History, path: Path) -> None:
    """Feeds what the history does not have yet, in pieces, so that the screen stays responsive."""
    with path.open("rb") as file:
        file.seek(history.store.size)
        while data := file.read(_BYTES_PER_TURN):
            history.feed(data if history.store.size else data.removeprefix(codecs.BOM_UTF8))
            await anyio.lowlevel.checkpoint()
    history.finish()


def recordings() -> list[Path]:
    """Oldest first."""
    return sorted((home() / "recordings").glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)
