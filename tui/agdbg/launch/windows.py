"""Programs on Windows."""

import sys

assert sys.platform == "win32"

import contextlib
import ctypes
import msvcrt
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, NoReturn

from agdbg.errors import BadInput
from agent_hook.process import exit_report
from agent_hook.shield import say
from agent_hook.storage.home import read_private, write_private

PYTHONS = ("Scripts/python.exe", "python.exe")
"""Where an environment has its Python."""
DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
"""For `Popen`: a hidden console of its own, so that neither Ctrl-C nor the terminal's closing reaches a process."""
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)
EDITORS = ("notepad",)
SCREEN = 1
"""The descriptor that Textual draws on."""


def command_line(words: list[str]) -> str:
    """For a shell, which also reads `&` and the like unless they are quoted. `list2cmdline` quotes only for a space."""

    def quoted(word: str) -> str:
        plain = subprocess.list2cmdline([word])
        if plain.startswith('"') or not re.search(r"[&|<>^();,]", word):
            return plain
        return '"' + subprocess.list2cmdline([" " + word])[2:]

    return " ".join(map(quoted, words))


def is_terminal(descriptor: int) -> bool:
    """`isatty` says yes to NUL too."""
    with contextlib.suppress(OSError):
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        return bool(ctypes.WinDLL("kernel32").GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return False


def runnable(command: list[str]) -> list[str]:
    """Windows would look beside this Python before it looks in PATH, and would not find a `.cmd`."""
    return [shutil.which(command[0]) or command[0], *command[1:]]


def make_orders_pipe(path: Path) -> None:
    """A named pipe is no file. The file has its name, and a key that only this user can read."""
    write_private(path, rb"\\.\pipe\agdbg-%s %s" % (os.urandom(16).hex().encode(), os.urandom(32).hex().encode()))


def orders_pipe(path: Path) -> dict[str, Any]:
    address, key = read_private(path).split()
    return {"address": address.decode(), "authkey": key}


def send_order(path: Path, line: bytes) -> bool:
    """Whether a keeper was there to take it."""
    from multiprocessing.connection import Client

    try:
        with Client(**orders_pipe(path)) as pipe:
            pipe.send_bytes(line)
    except (OSError, EOFError):
        return False
    return True


def run_to_its_end(launch: Path, command: list[str], environment: dict[str, str]) -> NoReturn:
    """No process can become another here, so this one waits, gives the report, and passes the exit code on."""
    for number in (signal.SIGINT, signal.SIGBREAK):  # The console gives Ctrl-C and Ctrl-Break to the program too.
        signal.signal(number, lambda number, frame: None)
    try:
        code = subprocess.call(command, env=environment)
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None
    for line in exit_report.conclude(launch):
        say(line)
    sys.exit(code - 2**32 if code >= 2**31 else code)  # Python takes only a signed code, and Ctrl-C's is large.
