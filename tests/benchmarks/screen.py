"""The real `agdbg` in a pseudo-terminal, timed from a key or the start to the bytes that show its effect.

The terminal is 140 by 40, and a key's time is the median of 60. A turn of the agent is 7 events: a step with a model
call, a tool call and a change of state. Memory is the peak resident size. Without a screen, the figure is CPU time.
"""

import contextlib
import fcntl
import os
import pty
import re
import resource
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio

from agdbg.cli.main import tune_collector
from agdbg.console.compare import load_side
from agdbg.sources.targets import open_file
from agdbg.ui.app import DebuggerApp
from agent_hook.protocol.decoding import known_lines
from agent_hook.storage.home import home
from tests.benchmarks import agents
from tests.benchmarks.measuring import Row, command_for, cpu_seconds, in_child, memory_of

KEYS = 60
PATIENCE = 900
AGDBG = (sys.executable, "-P", "-m", "agdbg")


class Screen:
    def __init__(self, *args):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        self.started = time.perf_counter()
        command, env = [*AGDBG, *map(str, args)], os.environ | {"TERM": "xterm-256color"}
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)

    def shows(self, pattern):
        """The seconds since the start at which this was next drawn."""
        drawn = b""
        while (found := re.search(pattern.encode(), drawn)) is None:
            assert select.select([self._master], [], [], PATIENCE)[0], f"{pattern} never showed"
            drawn = drawn[-200:] + os.read(self._master, 65536)
        self.match = found[0].decode()
        return time.perf_counter() - self.started

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
            os.read(self._master, 65536)

    def key_seconds(self):
        """The median from `kk`, which moves the cursor up, until the header names a new moment."""
        times = []
        for _ in range(KEYS):
            self.drain(0.11)
            pressed = time.perf_counter() - self.started
            os.write(self._master, b"kk")
            times.append(self.shows(rf"(?!{self.match})PAST \d+ ") - pressed)
        return statistics.median(times)

    def cpu_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)


def run_to_its_end(*command, code=0, env=None):
    """Its CPU time and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(list(map(str, command)), capture_output=True, env=env)
    assert done.returncode == code, done.stderr.decode()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


def recorded(function, *args):
    folder = tempfile.mkdtemp(dir=home())
    in_child(function, *args, env=os.environ | {"AGDBG_DISK_CAP": "none", "AGDBG_HOME": folder})
    (file,) = Path(folder).glob("recordings/*.jsonl")
    return file


def opened(file):
    """Seconds to the first rows and to the whole, the most memory used, and the seconds that a key takes then."""
    with contextlib.closing(Screen("open", file)) as screen:
        first, whole = screen.shows("run 1"), screen.shows("RECORDING")
        return first, whole, screen.key_seconds(), memory_of(screen.process.pid, "VmHWM")


def empty_start():
    with contextlib.closing(Screen("attach")) as screen:
        return screen.shows("WAITING")


def first_rows(file):
    with contextlib.closing(Screen("open", file)) as screen:
        return screen.shows("run 1")


def key_while_streaming():
    agent = subprocess.Popen(command_for(agents.work, 10**9, None, 5000))
    try:
        with contextlib.closing(Screen("attach")) as screen:
            screen.shows("RUNNING")
            screen.drain(3)
            return screen.key_seconds()
    finally:
        agent.kill()
        agent.wait()


async def layouts_while_moving(file):
    app = DebuggerApp(open_file(str(file)))
    async with app.run_test(size=(140, 40)) as pilot:
        diagram = app.arrangement.diagram
        await app.debugger.until(lambda: app.debugger.source.is_over and len(diagram.drawn.boxes) == 300)
        before = diagram.layouts_made
        await pilot.press(*"k" * KEYS)
        return diagram.layouts_made, before


def read_and_decode(file):
    def decode():
        with open(file, "rb") as lines:
            while batch := lines.readlines(2**16):
                assert known_lines(batch)

    tune_collector()
    floor = min(cpu_seconds(decode) for _ in range(3))
    return cpu_seconds(lambda: anyio.run(load_side, file)), floor


def rows():
    with ThreadPoolExecutor() as threads:
        sizes = (1000,), (100_000,), (1_000_000,), (1_000_000, 20)
        small, medium, large, in_runs = threads.map(lambda size: recorded(agents.work, *size), sizes)
    key = opened(small)[2]
    empty, first = map(min, *((empty_start(), first_rows(large)) for _ in range(3)))
    _, some, _, _ = opened(medium)
    _, whole, key_when_large, memory = opened(large)
    yield Row("Key to repaint at 1,000,000 events", key_when_large, key, "at 1,000", 2)
    yield Row("Key to repaint while 5,000 a second arrive", key_while_streaming(), key, "at 1,000", 2)
    yield Row("The first rows of 1,000,000 events", first, empty, "an empty start", 2)
    yield Row("Reading all of them, start-up apart", whole - empty, 10 * (some - empty), "ten times 100,000", 1.2)
    yield Row("The same without a screen", *in_child(read_and_decode, str(large)), "msgspec decoding them", 10)
    yield Row("Memory with them open, as one run", memory, 300e6, "the limit", 1, "B")
    yield Row("The same as 7,000 runs", opened(in_runs)[3], 300e6, "the limit", 1, "B")
    few, many = (recorded(agents.walk_machine, states) for states in (9, 300))
    yield Row("Moving the cursor in a 300-node diagram", opened(many)[2], opened(few)[2], "in a 9-node one", 2)
    yield Row("Layouts made after those moves", *anyio.run(layouts_while_moving, many), "before", 1, "in all")
