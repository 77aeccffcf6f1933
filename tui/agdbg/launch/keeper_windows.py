"""The keeper's pipes and signals on Windows. The program shares its hidden console, which stands in for a group."""

import sys

assert sys.platform == "win32"

import asyncio
import contextlib
import ctypes
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Listener
from pathlib import Path
from typing import IO, Any

import psutil

from agdbg.launch.windows import orders_pipe
from agent_hook.storage.discovery import live_processes

GROUP: dict[str, Any] = {}
ENVIRONMENT = {"PYTHONIOENCODING": "utf-8"}
"""Python writes any character to a console, but to a pipe only those of the code page."""


def _stream_of(pieces: Iterable[bytes]) -> asyncio.StreamReader:
    """The event loop cannot wait for an ordinary pipe, so a thread does."""
    stream, loop = asyncio.StreamReader(limit=2**26), asyncio.get_running_loop()

    async def feed(piece: bytes) -> None:
        stream.feed_data(piece)

    def pump() -> None:
        with contextlib.suppress(RuntimeError):  # The keeper has ended.
            for piece in pieces:
                asyncio.run_coroutine_threadsafe(feed(piece), loop).result()
            loop.call_soon_threadsafe(stream.feed_eof)

    threading.Thread(target=pump, daemon=True).start()
    return stream


async def reader(pipe: IO[bytes]) -> asyncio.StreamReader:
    def pieces() -> Iterator[bytes]:
        with contextlib.suppress(OSError), pipe:
            while piece := os.read(pipe.fileno(), 65536):
                yield piece.replace(b"\r\n", b"\n")

    return _stream_of(pieces())


async def orders(path: Path) -> asyncio.StreamReader:
    listener = Listener(**orders_pipe(path))

    def lines() -> Iterator[bytes]:
        while True:
            with contextlib.suppress(OSError, EOFError, AuthenticationError), listener.accept() as pipe:
                yield pipe.recv_bytes()

    return _stream_of(lines())


def interrupt(pid: int) -> None:
    signal.signal(signal.SIGINT, lambda number, frame: None)  # It reaches every process of the console.
    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)


def stop(program: asyncio.subprocess.Process, launch: Path, *, by_force: bool) -> None:
    """Always by force, as Windows has no signal that asks. A worker may have outlived its parent."""
    own = [program.pid] if program.returncode is None else []  # Windows soon gives an ended one's pid to another.
    for each in (*own, *(process.pid for process in live_processes() if process.launch == str(launch))):
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(each)
            for process in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    process.kill()
