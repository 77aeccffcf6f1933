"""The folder that ties one `agdbg run` together: its breakpoints, processes, output and keeper."""

import codecs
import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from agdbg.launch.new_folder import OUTPUT_FILE, create_folder
from agdbg.launch.system import system
from agent_hook.control.machine import Control
from agent_hook.control.plan import SharedPlan
from agent_hook.errors import Refused
from agent_hook.process import exit_report
from agent_hook.storage.discovery import Announcement
from agent_hook.storage.home import is_locked, read_private, write_locked


class Order(msgspec.Struct):
    """To the keeper: `input`, `eof`, `interrupt`, `restart` or `stop`."""

    word: str
    text: str = ""


class Progress(msgspec.Struct):
    """From the keeper."""

    starts: int = 0
    exit_code: int | None = None


class Launch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = SharedPlan(folder)
        self.output_file = folder / OUTPUT_FILE
        self.orders_pipe = folder / "orders"
        self.progress_file = folder / "progress.json"
        self.keeper_lock = folder / "keeper.lock"
        self._output_offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._keeper: subprocess.Popen[bytes] | None = None

    @classmethod
    def create(cls, specs: list[str], *, paused: bool) -> "Launch":
        return cls(create_folder(specs, paused=paused))

    def start_keeper(self, command: list[str], environment: dict[str, str], *, ends_with_debugger: bool) -> None:
        self._screen_lock = write_locked(self.plan.screen_lock, b"")
        system.make_orders_pipe(self.orders_pipe)
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "agdbg.launch.keeper", str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"AGDBG": "0"},
            **system.DETACHED,
        )
        assert self._keeper.stdin is not None
        # Through the pipe, because the environment holds credentials. The pipe's closing is also our death notice.
        self._keeper.stdin.write(
            msgspec.json.encode([_bytes(command), _bytes(environment), ends_with_debugger]) + b"\n"
        )
        self._keeper.stdin.flush()

    @property
    def was_started_here(self) -> bool:
        return self._keeper is not None

    def let_go(self) -> None:
        """Does what the end of this process would do to the keeper."""
        if self._keeper is not None and self._keeper.stdin is not None:
            self._keeper.stdin.close()
            os.close(self._screen_lock)

    @property
    def has_keeper(self) -> bool:
        return self.orders_pipe.exists()

    def is_running(self, progress: Progress) -> bool:
        return self.has_keeper and progress.exit_code is None and (not progress.starts or is_locked(self.keeper_lock))

    def order(self, word: str, text: str = "") -> None:
        if not self.has_keeper:
            raise Refused("this program was started with --no-ui, so its own terminal has its input and restarts it")
        if not system.send_order(self.orders_pipe, msgspec.json.encode(Order(word, text)) + b"\n"):
            raise Refused("the program has ended, and so has the `agdbg run` that started it")

    def progress(self) -> Progress:
        try:
            return msgspec.json.decode(read_private(self.progress_file), type=Progress)
        except OSError:
            return Progress()

    def processes(self) -> list[Announcement]:
        """Every process that has listened, ended ones too, oldest first."""
        files = sorted(self.folder.glob("process-*.json"), key=lambda path: float(path.stem.split("-")[1]))
        return [msgspec.json.decode(read_private(path), type=Announcement) for path in files]

    def exit_report(self) -> list[str]:
        """What there is to say about breakpoints that never fired, once the program has ended."""
        return exit_report.concluded(self.folder)

    def leave_report_to_program(self) -> None:
        exit_report.leave_to_program(self.folder)

    def new_output(self, most: int = 2**20) -> str:
        with contextlib.suppress(OSError), self.output_file.open("rb") as file:
            self._output_offset = file.seek(max(self._output_offset, self.output_file.stat().st_size - most))
            data = file.read(most)
            self._output_offset += len(data)
            return self._decoder.decode(data)
        return ""

    @contextlib.contextmanager
    def planned_control(self) -> Iterator[Control]:
        """The breakpoints that the next process will start with, to read or change while none is live."""
        plan, control = self.plan.read(), Control()
        control.adopt_breakpoints(plan.breakpoints, plan.next_id)
        yield control
        self.plan.publish(control)


def _bytes(words: list[str] | dict[str, str]) -> list[bytes]:
    flat = [f"{name}={value}" for name, value in words.items()] if isinstance(words, dict) else words
    return [os.fsencode(word) for word in flat]
