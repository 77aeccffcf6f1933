"""`agdbg relay`: the far end of `attach --via`."""

import contextlib
import os
import socket
import sys
import threading
import urllib.parse
from pathlib import Path

import click
import msgspec

from agdbg.errors import BadInput
from agdbg.sources.targets import find_process
from agdbg.sources.via import GREETING, Answer, Wish
from agent_hook.storage.discovery import live_processes
from agent_hook.storage.home import write_all
from agent_hook.storage.recording_files import RecordingFiles

_STDIN, _STDOUT = 0, 1


@click.command(hidden=True)
def relay() -> None:
    """Join stdin and stdout to a live agent's socket. `agdbg attach --via` runs this."""
    with contextlib.suppress(ConnectionError):  # The debugger has gone.
        try:
            _serve(_read_wish())
        except BadInput as problem:
            _answer(Answer(problem=str(problem)))
            sys.exit(2)


def _read_wish() -> Wish:
    if os.isatty(_STDIN):
        raise BadInput("the command makes a terminal, which would garble the data; leave out its -t")
    line = sys.stdin.buffer.readline()
    if not line:
        raise BadInput("the command passes no input on; `docker exec` and `kubectl exec` need -i, and ssh no -n")
    try:
        return msgspec.json.decode(line, type=Wish)
    except msgspec.DecodeError as error:
        raise BadInput(f"the request did not arrive whole: {error}") from None


def _answer(answer: Answer) -> None:
    write_all(_STDOUT, b"\n" + GREETING + msgspec.json.encode(answer) + b"\n")


def _serve(wish: Wish) -> None:
    if wish.known is None:
        process = find_process(wish.target)
    elif found := [each for each in live_processes() if each.token == wish.known.token]:
        process = found[-1]
    else:
        _send_the_rest(wish.known.recording, wish.offset)
        return
    address = urllib.parse.urlsplit(process.url)
    try:
        agent = socket.create_connection((address.hostname, address.port or 0))
    except OSError as error:
        raise BadInput(f"pid {process.pid} does not answer at {process.url}: {error.strerror}") from None
    agent.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _answer(Answer(process=process))
    threading.Thread(target=_pass_input_on, args=[agent], daemon=True).start()
    while data := agent.recv(2**20):
        write_all(_STDOUT, data)


def _pass_input_on(agent: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(_STDIN, 2**20):
            agent.sendall(data)
    with contextlib.suppress(OSError):
        agent.shutdown(socket.SHUT_RDWR)


def _send_the_rest(recording: str | None, offset: int) -> None:
    _answer(Answer())
    with contextlib.suppress(FileNotFoundError):
        for piece in RecordingFiles(Path(recording)).pieces(offset) if recording else ():
            write_all(_STDOUT, msgspec.json.encode(piece.data) + b"\n")
    write_all(_STDOUT, b'""\n')
