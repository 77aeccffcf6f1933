"""Keeps a replay from connecting anywhere, whichever library asks.

Python raises an audit event before each connection and name look-up of its `socket` module. The seal lets one pass if
the user allowed its address, or if it is made by something that the user asked to run for real. Otherwise the program's
own work diverges, and a background thread, such as a trace exporter's, only gets a refused connection.
"""

import contextlib
import functools
import ipaddress
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple, Protocol

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.python_flags import finds_the_hook, is_python
from agent_hook.replay.verdict import Notes
from agent_hook.storage.replay_settings import split_address

_CONNECTING = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_LOOKING_UP = frozenset({"socket.getaddrinfo", "socket.gethostbyname"})
_STARTING = frozenset({"subprocess.Popen", "os.posix_spawn", "os.exec"})
_STARTS_COMMANDS = ("subprocess", "asyncio", "os")
_SCRATCH_WRITERS = frozenset({"tempfile", "multiprocessing"})
_OPENS_FILES = sys.stdlib_module_names - _SCRATCH_WRITERS
_OWN_MODULES = (__name__, f"{__name__}_windows")
_NO_FILE = re.compile(r"\A(?:/dev/|nul\Z|\Z)|:memory:|__pycache__")
UNWATCHED_LIBRARIES = ("uvloop", "grpc", "psycopg", "psycopg2", "pycurl", "curl_cffi", "zmq", "MySQLdb")
"""These connect from C, where there is no audit event."""

_is_programs_work: ContextVar[bool] = ContextVar("agdbg_programs_work", default=False)
_names_of: dict[str, set[str]] = {}
"""By IP address, the host names that were looked up for it."""


class Address(NamedTuple):
    host: str
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host and self.port else self.host
        return f"{host}:{self.port}" if self.port else host


class Judge(Protocol):
    """The replay's side of the seal."""

    notes: Notes

    def runs_for_real(self) -> bool:
        """Whether the code that is running is something that the user asked to run."""

    def outside(self, address: Address) -> None:
        """Returns only if the user lets the connection be made."""


_sealed: list[tuple[Judge, list[Address]]] = []


def seal(judge: Judge, allow: Iterable[str]) -> None:
    _install()
    _sealed.append((judge, [Address(*split_address(each)) for each in allow]))
    note_programs_work()


@contextlib.contextmanager
def sealed(judge: Judge, allow: Iterable[str]) -> Iterator[None]:
    seal(judge, allow)
    try:
        yield
    finally:
        _sealed.pop()


def note_programs_work() -> None:
    """The running thread or task does the agent's work, and so does what it hands to a pool."""
    _is_programs_work.set(True)


@functools.cache
def _install() -> None:
    look_up = socket.getaddrinfo
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(look_up)
    def look_up_and_remember(host: Any, *args: Any, **kwargs: Any) -> Any:
        found = look_up(host, *args, **kwargs)
        for *_, address in found if _sealed and host else ():
            _names_of.setdefault(str(address[0]), set()).add(_text(host))
        return found

    @functools.wraps(submit)
    def submit_as_programs_work(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_carried = _sealed and _is_programs_work.get() and not type(pool).__name__.startswith("Interpreter")
        return submit(pool, functools.partial(_as_programs_work, function) if is_carried else function, *args, **kwargs)

    socket.getaddrinfo = look_up_and_remember
    ThreadPoolExecutor.submit = submit_as_programs_work  # type: ignore[method-assign]
    if sys.platform == "win32":
        from agent_hook.replay import seal_windows

        seal_windows.install(_audit)
    else:
        sys.addaudithook(_audit)


def _as_programs_work(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _is_programs_work.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        _is_programs_work.reset(token)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if not _sealed:
        return
    if event in _CONNECTING and args[1] is not None:
        is_pair = isinstance(args[1], tuple)
        _judge(Address(_text(args[1][0]), args[1][1]) if is_pair else Address(_text(args[1])), is_look_up=False)
    elif event in _LOOKING_UP and args[0] and not _needs_no_server(_text(args[0])):
        port = _text(args[1]) if args[1:] else ""
        _judge(Address(_text(args[0]), int(port) if port.isdecimal() else None), is_look_up=True)
    elif event == "sqlite3.connect" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        _note_file(args[0])
    elif event == "os.system" and not _sealed[-1][0].runs_for_real():
        _note_command(_text(args[0]))
    elif event in _STARTING and _is_a_new_command(event, args) and not _sealed[-1][0].runs_for_real():
        _note_command(_text(args[1][2] if list(args[1][1:2]) == ["-c"] and _text(args[0]) == "/bin/sh" else args[0]))


def _is_a_new_command(event: str, args: tuple[Any, ...]) -> bool:
    """`subprocess` may go on to `posix_spawn` after its own event, and `execvp` tries each folder of the PATH."""
    if event == "os.posix_spawn" and _package_of(sys._getframe(2)) == "subprocess":
        return False
    return (event != "os.exec" or os.path.exists(args[0])) and not _is_sealed_too(_text(args[0]), args[1], args[-1])


def _is_sealed_too(executable: str, argv: Sequence[object], given: Mapping[str, str] | None) -> bool:
    return is_python(executable) and finds_the_hook(list(map(_text, argv)), os.environ if given is None else given)


def _note_command(command: str) -> None:
    """Only its name, since the rest may hold a secret. The standard library's own, such as `uname`, are left out."""
    caller = _caller_beyond(_STARTS_COMMANDS)
    if caller not in sys.stdlib_module_names:
        name = os.path.basename(next((word for word in command.split() if "=" not in word), "sh"))
        _sealed[-1][0].notes.add("ran", f"the command {name}, whose connections a replay cannot see")


def _note_file(file: object) -> None:
    """The program's own code runs for real, and so do its writes. The hook's, and scratch files, are left out."""
    path = os.fsdecode(file) if isinstance(file, str | bytes | os.PathLike) else ""
    is_programs = _caller_beyond(_OPENS_FILES) not in (None, *_SCRATCH_WRITERS, "agent_hook")
    if is_programs and not _NO_FILE.search(path) and not _sealed[-1][0].runs_for_real():
        _sealed[-1][0].notes.add_once("wrote", safe_text(path))


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _caller_beyond(packages: Container[str]) -> str | None:
    """The package whose code caused the event that is being judged, past the seal's own frames and these packages."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (frame.f_globals.get("__name__") in _OWN_MODULES or _package_of(frame) in packages):
        frame = frame.f_back
    return _package_of(frame) if frame else None


def _text(part: object) -> str:
    return part.decode(errors="replace") if isinstance(part, bytes) else str(part)


def _needs_no_server(host: str) -> bool:
    """Such a look-up may be for listening. If it is for a connection, that is judged by itself."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", socket.gethostname())
    return True


def _judge(address: Address, *, is_look_up: bool) -> None:
    judge, allow = _sealed[-1]
    if _is_between_own_processes() or judge.runs_for_real():
        return
    names = [*sorted(_names_of.get(address.host, set()) - {address.host}), address.host]
    for each in allow:
        if each.host in names and (each.port in (None, address.port) or (is_look_up and address.port is None)):
            if not is_look_up:
                judge.notes.add("ran", f"a connection to {Address(each.host, address.port)}")
            return
    named = Address(names[0], address.port)
    # Once the main thread has ended, only exit handlers are left, in which exporters flush.
    if _is_programs_work.get() and threading.main_thread().is_alive():
        judge.outside(named)
        judge.notes.add("ran", f"a connection to {named}")
    else:
        judge.notes.add("refused", f"a background connection to {named}")
        raise ConnectionRefusedError(f"agdbg: a replay makes no connection to {named}")


def _is_between_own_processes() -> bool:
    """`multiprocessing` talks to its fork server and its managers through sockets."""
    return _caller_beyond(("socket",)) == "multiprocessing"
