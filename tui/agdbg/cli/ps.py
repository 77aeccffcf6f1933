"""`agdbg ps`."""

import contextlib
from collections.abc import Iterator

import click

from agdbg.cli.output import print_json, print_plain
from agdbg.errors import HOW_TO_START, BadInput
from agent_hook.protocol.printable import printable
from agent_hook.protocol.values import Json
from agent_hook.storage.discovery import Announcement, live_processes

_KEYS = ("pid", "name", "status", "url", "recording")


@click.command()
@click.option("--all", "with_recordings", is_flag=True, help="Also list the recordings of ended processes.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
def ps(with_recordings: bool, as_json: bool) -> None:
    """List the agents that are listening.

    \b
    Examples:
      agdbg ps
      agdbg ps --all --json
    """
    rows = listed(with_recordings=with_recordings)
    if as_json:
        for row in rows:
            print_json(dict(zip(_KEYS, row, strict=True)))
    elif not rows:
        print_plain(f"No agent is listening. {HOW_TO_START}", stderr=True)
    else:
        table = [[key.upper() for key in _KEYS], *([printable(str(cell or "-")) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            print_plain("  ".join(map(str.ljust, cells, widths)))


def listed(*, with_recordings: bool) -> list[tuple[Json, ...]]:
    processes = live_processes()
    return [*(_live(processes) if processes else ()), *(_ended(processes) if with_recordings else ())]


def _live(processes: list[Announcement]) -> Iterator[tuple[Json, ...]]:
    from agdbg.sources.probe import probe_all

    for process, status in zip(processes, probe_all(processes), strict=True):
        yield process.pid, process.name, status, process.url, process.recording


def _ended(processes: list[Announcement]) -> Iterator[tuple[Json, ...]]:
    from agdbg.sources.recording import read_header, recordings

    for path in recordings():
        with contextlib.suppress(BadInput, OSError):
            if str(path) not in (process.recording for process in processes) and (header := read_header(path)):
                yield header.pid, header.name, "ended", None, str(path)
