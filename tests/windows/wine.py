"""Runs a Windows Python, and agdbg in it, under Wine."""

import contextlib
import json
import os
import signal
import subprocess

import pyte

from tests.environments import ENVS
from tests.harness import PATIENCE, eventually
from tests.terminal import Terminal

ROOT = ENVS / "wine"
PYTHON = ["wine", str(ROOT / "python/python.exe")]
SETTINGS = {
    "WINEPREFIX": str(ROOT / "prefix"),
    "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=b",
    "WINEDEBUG": "-all",
    "PYTHONDONTWRITEBYTECODE": "",
    "LC_ALL": "C.UTF-8",
}


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


class Process:
    def __init__(self, command, folder, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.popen = subprocess.Popen(command, cwd=folder, env=env, process_group=0, **pipes)
        os.set_blocking(self.popen.stdout.fileno(), False)  # Wine's own services may keep the pipe open.
        self._output = b""

    def _read(self):
        self._output += self.popen.stdout.read() or b""

    @property
    def output(self):
        self._read()
        return self._output.decode(errors="replace").replace("\r\n", "\n")

    def says(self, text):
        eventually(lambda: text in self.output, lambda: f"{text!r} in:\n{self.output}")

    def _has_ended(self):
        self._read()  # Or it could wait for room in the pipe.
        return self.popen.poll() is not None

    def finish(self, code=0):
        self.popen.stdin.close()
        eventually(self._has_ended, lambda: f"the end of:\n{self.output}")
        assert self.popen.returncode == code, self.output
        assert "Traceback" not in self.output and "The program goes on" not in self.output, self.output
        return self.output

    def ctrl_c(self):
        os.killpg(self.popen.pid, signal.SIGINT)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait(PATIENCE)
        self.popen.stdout.close()
        self.popen.stdin.close()


class Console(Terminal):
    """Wine's console on a terminal. What the screen draws is read from a file; see `drawing_to_a_file.py`."""

    def __init__(self, windows, *args):
        self._drawn = windows.folder / "drawn"
        self._drawn.touch()
        env = windows.env | {"TEXTUAL_DRIVER": "drawing_to_a_file:Driver", "VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
        super().__init__(windows, *args, env=env, command=[*PYTHON, "-m", "agdbg"])

    def text(self):
        screen = pyte.Screen(130, 40)
        pyte.ByteStream(screen).feed(self._drawn.read_bytes())
        return "\n".join([super().text(), *screen.display])


class Windows(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.home = folder, folder / "hôme"
        inherited = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
        self.env = inherited | SETTINGS | {"AGDBG_HOME": on_windows(self.home)}

    def python(self, *args, env=None):
        process = Process([*PYTHON, *map(str, args)], self.folder, self.env | (env or {}))
        self.callback(process.kill)
        return process

    def start(self, *args):
        return self.python("-m", "agdbg", *args)

    def agdbg(self, *args, code=0):
        return self.start(*args).finish(code)

    def exec(self, *commands, code=0):
        return self.agdbg("exec", *(word for command in commands for word in ("-c", command)), code=code)

    def announcement(self):
        (file,) = eventually(lambda: list(self.home.glob("live/[!.]*.json")), "a process that listens")
        return json.loads(file.read_bytes())
