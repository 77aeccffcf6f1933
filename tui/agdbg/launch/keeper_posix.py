"""The keeper's pipes and signals on Linux and macOS."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path
from typing import IO, Any

GROUP: dict[str, Any] = {"process_group": 0}
"""For starting the program, so that it can be interrupted and stopped together with its children."""
ENVIRONMENT: dict[str, str] = {}


async def reader(pipe: IO[bytes]) -> asyncio.StreamReader:
    stream = asyncio.StreamReader(limit=2**26)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream), pipe)
    return stream


async def orders(path: Path) -> asyncio.StreamReader:
    # Open for writing too, so that it never reads an end of file between two clients.
    return await reader(os.fdopen(os.open(path, os.O_RDWR), "rb"))


def interrupt(pid: int) -> None:
    _signal(pid, signal.SIGINT)


def stop(program: asyncio.subprocess.Process, launch: Path, *, by_force: bool) -> None:
    _signal(program.pid, signal.SIGKILL if by_force else signal.SIGTERM)


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)
