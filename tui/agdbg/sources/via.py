"""A live process on another host or in a container, reached over the stdio of a command that runs `agdbg relay`."""

import contextlib
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator

import anyio
import anyio.to_thread
import msgspec
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import WebSocketException

from agdbg.errors import BadInput
from agdbg.sources.live import LiveSource, open_connection
from agent_hook.storage.discovery import Announcement

GREETING = b"agdbg-relay-1 "
"""Begins the relay's answer. Whatever comes before it is a login's noise."""
_FIRST_ANSWER_SECONDS = 300
"""Long enough to type a password."""
_LATER_ANSWER_SECONDS = 30
_PING_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 5
_MOST_NOISE = 2**20


class Wish(msgspec.Struct, kw_only=True):
    """The one line that the relay reads, so that no word has to survive a remote shell's quoting."""

    target: str | None = None
    known: Announcement | None = None
    """After a lost connection: that process and no other."""
    offset: int = 0


class Answer(msgspec.Struct, kw_only=True):
    """With a `process`, the bytes after it are its websocket's. With neither field, the process has ended, and each
    line after it is a piece of the rest of its recording, in base64."""

    process: Announcement | None = None
    problem: str | None = None


class Tunnel:
    """One run of the command. It blocks, so that the first one can ask for a password before the screen opens."""

    def __init__(self, via: str, *, may_prompt: bool) -> None:
        if sys.platform == "win32":
            raise BadInput("--via does not work on Windows; run `agdbg attach` on the agent's own machine")
        try:
            words = shlex.split(via)
        except ValueError as error:
            raise BadInput(f"--via {via}: {error}") from None
        if not words:
            raise BadInput("--via needs a command, such as 'ssh host' or 'docker exec -i app'")
        self._via = via
        self._seconds = _FIRST_ANSWER_SECONDS if may_prompt else _LATER_ANSWER_SECONDS
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._unread = b""
        self.socket, far_end = socket.socketpair()
        command = [*words, "relay"] if words[-1].endswith("/agdbg") else [*words, "agdbg", "relay"]
        try:
            with far_end:  # Without a terminal, ssh fails where it would have asked over the screen.
                self._command = subprocess.Popen(
                    command,
                    stdin=far_end.fileno(),
                    stdout=far_end.fileno(),
                    stderr=self._errors,
                    start_new_session=not may_prompt,
                )
        except OSError as error:
            self.socket.close()
            self._errors.close()
            raise BadInput(f"--via: cannot run {words[0]}: {error.strerror}") from None

    def ask(self, wish: Wish) -> Announcement | None:
        """None if the process has ended. Raises `BadInput` with the cause for any other failure."""
        noise, deadline = b"", time.monotonic() + self._seconds
        try:
            self.socket.settimeout(self._seconds)
            with contextlib.suppress(ConnectionError):  # What it said before it ended tells more.
                self.socket.sendall(msgspec.json.encode(wish) + b"\n")
            while GREETING not in (line := self._line()):
                if not line or len(noise := noise + line) > _MOST_NOISE or time.monotonic() > deadline:
                    raise BadInput(self._why_silent(noise))
            answer = msgspec.json.decode(line.partition(GREETING)[2], type=Answer)
        except TimeoutError:
            raise BadInput(f"`{self._via}` gave no answer in {self._seconds} s{self._last_words(noise)}") from None
        except msgspec.DecodeError as error:
            raise BadInput(f"`{self._via}` garbled the relay's answer: {error}") from None
        if answer.problem is not None:
            raise BadInput(f"through `{self._via}`: {answer.problem}")
        return answer.process

    def next_piece(self) -> bytes:
        """Empty at the end."""
        try:
            return msgspec.json.decode(self._line(), type=bytes)
        except (TimeoutError, msgspec.DecodeError):
            raise BadInput(f"`{self._via}` ended before the recording did") from None

    def _line(self) -> bytes:
        with contextlib.suppress(ConnectionError):
            while b"\n" not in self._unread and (data := self.socket.recv(2**20)):
                self._unread += data
        line, newline, self._unread = self._unread.partition(b"\n")
        return line + newline

    def _why_silent(self, noise: bytes) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._command.wait(1)
        code, said = self._command.returncode, self._last_words(noise)
        if code == 127 or "executable file not found" in said:
            return (
                f"agdbg is not installed where `{self._via}` leads, or is not on the PATH there. Install it, or end "
                f"the command with its path: --via '{self._via.removesuffix('/agdbg')} /path/to/bin/agdbg'{said}"
            )
        if "No such command 'relay'" in said:
            return f"the agdbg where `{self._via}` leads is too old for --via; upgrade it"
        ending = "does not run agdbg" if code is None else f"ended with code {code} before agdbg answered"
        return f"`{self._via}` {ending}{said}"

    def _last_words(self, noise: bytes) -> str:
        self._errors.seek(0)
        lines = (noise + b"\n" + self._errors.read(_MOST_NOISE)).decode(errors="replace").splitlines()
        return "".join([f"\n  {line[:300]}" for line in lines if line.strip()][-5:])

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # Wakes a thread that still waits for the answer.
        self.socket.close()
        self._command.kill()
        self._command.wait()
        self._errors.close()


class RelayedProcess(LiveSource):
    def __init__(self, via: str, target: str | None, *, as_screen: bool) -> None:
        """Raises `BadInput` if the process cannot be reached."""
        self._via = via
        self._first: Tunnel | None = Tunnel(via, may_prompt=True)
        try:
            process = self._first.ask(Wish(target=target))
            if process is None:
                raise BadInput(f"through `{via}`: the process has ended")
        except BaseException:
            self._first.close()
            raise
        super().__init__(process, as_screen=as_screen)
        self.reached_by = f"--via {shlex.quote(via)} "

    @contextlib.asynccontextmanager
    async def _connect(self, query: str) -> AsyncIterator[ClientConnection | None]:
        first, self._first = self._first, None
        try:
            with contextlib.closing(first or Tunnel(self._via, may_prompt=False)) as tunnel:
                wish = Wish(known=self.process, offset=self._joiner.offset)
                if first is None and await anyio.to_thread.run_sync(tunnel.ask, wish, abandon_on_cancel=True) is None:
                    while piece := await anyio.to_thread.run_sync(tunnel.next_piece, abandon_on_cancel=True):
                        self._joiner.feed(piece)
                    yield None
                    return
                # A network can go quiet without ending the command, which only a ping finds out.
                async with open_connection(self.process, query, tunnel.socket, _PING_SECONDS) as connection:
                    self.problem, self._pause = None, self.FIRST_PAUSE_SECONDS
                    yield connection
        except (BadInput, OSError, WebSocketException) as error:
            self.problem = " ".join(str(error).split()) if isinstance(error, BadInput) else None
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            raise TimeoutError from None
