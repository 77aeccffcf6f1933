"""`agdbg ps`."""

import contextlib

import anyio
import click

from agdbg.cli.output import print_json, print_line
from agdbg.errors import BadInput
from agdbg.sources.live import probe
from agdbg.sources.recording import read_header, recordings
from agdbg.sources.targets import HOW_TO_START
from agdbg.text.safe import styled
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
    processes = live_processes()
    statuses = anyio.run(_probe_all, processes)
    rows: list[tuple[Json, ...]] = [(p.pid, p.name, statuses[p], p.url, p.recording) for p in processes]
    for path in recordings() if with_recordings else ():
        with contextlib.suppress(BadInput, OSError):
            if str(path) not in (process.recording for process in processes) and (header := read_header(path)):
                rows.append((header.pid, header.name, "ended", None, str(path)))
    if as_json:
        for row in rows:
            print_json(dict(zip(_KEYS, row, strict=True)))
    elif not rows:
        print_line(styled(f"No agent is listening. {HOW_TO_START}"), stderr=True)
    else:
        table = [[key.upper() for key in _KEYS], *([str(cell or "-") for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            print_line(styled("  ".join(map(str.ljust, cells, widths)).rstrip()))


async def _probe_all(processes: list[Announcement]) -> dict[Announcement, str]:
    statuses = {}

    async def probe_one(process: Announcement) -> None:
        statuses[process] = await probe(process)

    async with anyio.create_task_group() as tasks:
        for process in processes:
            tasks.start_soon(probe_one, process)
    return statuses
