"""Real agent processes, and real clients for them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import anyio
import anyio.from_thread

from agdbg.cli.exec_ import Terminal
from agdbg.console.debugger import Debugger
from agdbg.console.registry import execute
from agdbg.launch.folder import Launch
from agdbg.model.payloads import Payload
from agdbg.sources.live import LiveProcess
from agdbg.sources.recording import FileSource, recordings
from agent_hook.errors import Refused
from agent_hook.storage.discovery import live_processes
from tests.warm import client as warm

PATIENCE = float(os.environ.get("TEST_PATIENCE", "60"))
AGDBG = [sys.executable, "-m", "agdbg"]
SHARED_RUNS = Path(__file__).parents[2] / "shared" / "runs"


def eventually(condition, what="the condition"):
    """Polls something that cannot signal, such as a file or another process."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.01)
    return value


class Program:
    def __init__(self, command, folder, env=None):
        self._out, self._err = (folder / f"{name}-{time.monotonic_ns()}.txt" for name in ("stdout", "stderr"))
        env = os.environ | {"PYTHONUNBUFFERED": "1"} | {name: os.fspath(value) for name, value in (env or {}).items()}
        reading, writing = os.pipe()
        with open(reading) as typed, self._out.open("w") as out, self._err.open("w") as err:
            self.process = warm.start(command, folder, env, typed.fileno(), out.fileno(), err.fileno())
            self.process = self.process or subprocess.Popen(
                command,
                stdin=typed,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=env,
                start_new_session=True,
                # A runner that was started in the background ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.process.stdin = open(writing, "wb")  # noqa: SIM115
        self.pid = self.process.pid

    stdout = property(lambda self: self._out.read_text())
    stderr = property(lambda self: self._err.read_text())

    def announcement(self):
        def find():
            assert self.process.poll() is None, f"the program ended:\n{self.stderr}"
            return next((each for each in live_processes() if each.pid == self.pid), None)

        return eventually(find, "the program to listen")

    def type(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def printed(self, text):
        eventually(lambda: text in self.stdout + self.stderr, lambda: f"{text!r} in:\n{self.stdout}{self.stderr}")

    def finish(self, code=0):
        """Its stdout, once it has ended with this code."""
        assert self.process.wait(PATIENCE) == code, self.stderr
        return self.stdout

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()


class Client:
    """The debugger's own client and console, driven from a test's thread."""

    def __init__(self, portal, source, *, as_screen):
        self._portal = portal
        frontend = Terminal(agrees=True)
        frontend.is_screen = as_screen
        self.debugger = Debugger(frontend)
        self.source = self.debugger.add(source)
        self._running = portal.wrap_async_context_manager(self.debugger.running())
        self._running.__enter__()
        self.until(lambda: source.condition != "loading")

    def _call(self, function, *args):
        async def bounded():
            with anyio.fail_after(PATIENCE):
                return await function(*args)

        return self._portal.call(bounded)

    def until(self, condition):
        self._call(self.debugger.until, condition)

    def reply(self, line):
        return self._call(execute, self.debugger, line)

    def do(self, *lines):
        """Runs console lines, and returns the text of the last one's reply."""
        return ["\n".join(each.plain for each in self.reply(line).lines) for line in lines][-1]

    def data(self, line):
        return self.reply(line).data

    def refusal(self, line):
        try:
            text = self.do(line)
        except Refused as refusal:
            return str(refusal)
        raise AssertionError(f"{line!r} was not refused: {text}")

    def at(self, *lines):
        """Runs the lines, waits for the next hold, and says where it is."""
        self.do(*lines, "wait")
        hold = self.debugger.hold
        return f"{hold.phase} {hold.subject} {hold.name}" if hold else "the end"

    def holds(self, count):
        self.until(lambda: len(self.debugger.source.status.holds) == count)
        return self.debugger.source.status.holds

    @property
    def history(self):
        return self.debugger.source.history

    def calls(self, *kinds):
        """The payloads of the entries of these kinds, in order."""
        return [Payload(self.history, entry) for entry in self.history.entries if entry.kind in kinds]

    def outline(self):
        return [
            f"{'  ' * entry.depth}{entry.kind} {entry.name} {entry.status}".rstrip()
            for entry in self.source.outline.rows
            if entry.kind not in ("finding", "summary")
        ]

    def close(self):
        if self._running is not None:
            running, self._running = self._running, None
            running.__exit__(None, None, None)


class Lab(contextlib.ExitStack):
    """Starts programs and clients in a temporary folder, and ends them all afterwards."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._portal = None
        self.callback(self._kill_strays)

    def write(self, source, name="agent.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(map(textwrap.dedent, [source] if isinstance(source, str) else source)))
        return path

    def spawn(self, command, env=None):
        program = Program([str(word) for word in command], self.folder, env)
        self.callback(program.kill)
        return program

    def start(self, source, *args, env=None, name="agent.py"):
        """Runs Python source, or a list of pieces of it, as a plain program."""
        return self.spawn([sys.executable, self.write(source, name), *args], env)

    def launch(self, source, *options, env=None):
        """Runs Python source under `agdbg run --no-ui`."""
        return self.spawn([*AGDBG, "run", "--no-ui", *options, self.write(source)], env)

    def debug(self, source, *breaks, env=None):
        """A program with these breakpoints, or paused without any, and a client once it waits."""
        options = [word for spec in breaks for word in ("--break", spec)] or ["--pause"]
        program = self.launch(source, *options, env=env)
        client = self.attach(program)
        assert client.at() != "the end", program.stderr
        return program, client

    def record(self, source, code=0, env=None):
        """Runs a program to its end with the hook on. Returns it and a client on its recording."""
        program = self.start(source, env={"AGDBG": "1"} | (env or {}))
        program.finish(code)
        assert "The program goes on" not in program.stderr, program.stderr
        return program, self.open(next(path for path in recordings() if f"-{program.pid}-" in path.name))

    def verify(self, source, recording, *options, code=0, env=None):
        """Replays a recording, or a client's, against this source. Returns the finished command."""
        file = recording.source.file if isinstance(recording, Client) else recording
        return self.agdbg("run", "--replay", file, "--verify", *options, self.write(source), code=code, env=env)

    def with_untested_version(self, distribution):
        """The environment in which an installed framework seems to be beyond its adapter's range."""
        self.write(
            f"Name: {distribution}\nVersion: 99.0\n", f"newer/{distribution.replace('-', '_')}-99.0.dist-info/METADATA"
        )
        return {"PYTHONPATH": self.folder / "newer"}

    def replay(self, source, recording, *options, env=None):
        """A replaying program, and a client once it holds."""
        file = recording.source.file if isinstance(recording, Client) else recording
        program = self.launch(source, "--replay", file, *options, env=env)
        client = self.attach(program)
        assert client.at() != "the end", program.stderr
        return program, client

    def attach(self, program, *, as_screen=False):
        process = program.announcement() if isinstance(program, Program) else program
        return self._client(LiveProcess(process, as_screen=as_screen), as_screen)

    def open(self, path):
        return self._client(FileSource(Path(path)), False)

    def _client(self, source, as_screen):
        self._portal = self._portal or self.enter_context(anyio.from_thread.start_blocking_portal())
        client = Client(self._portal, source, as_screen=as_screen)
        self.callback(client.close)
        return client

    def agdbg(self, *args, code=0, env=None):
        """Runs the real command to its end."""
        command = [*AGDBG, *map(str, args)]
        env = os.environ | {name: os.fspath(value) for name, value in (env or {}).items()}
        done = warm.run(command, self.folder, env, PATIENCE) or subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=env,
            timeout=PATIENCE,
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert code == 0 or args[0] == "run" or "Traceback" not in done.stderr, done.stderr
        return done

    def agdbg_json(self, *args):
        return [json.loads(line) for line in self.agdbg(*args, "--json").stdout.splitlines()]

    def _kill_strays(self):
        for folder in (self.folder / "home" / "launches").glob("*"):
            with contextlib.suppress(Refused):
                Launch(folder).order("stop")
        for process in live_processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
