"""Keeps a replay from connecting anywhere, whichever library asks.

Python raises an audit event before each connection and name look-up of its `socket` module. The seal lets one pass if
the user allowed its address, or if it is made by something that the user asked to run for real. Otherwise the program's
own work diverges, and a background thread, such as a trace exporter's, only gets a refused connection.

A connection that live code made may stay open in a pool, so each later send to its peer is judged as well. One that was
made from C can only be found among the process's open sockets, and named.
"""

import contextlib
import functools
import ipaddress
import itertools
import os
import re
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Protocol

from agent_hook.capture.locations import is_program_file
from agent_hook.capture.scalars import safe_text
from agent_hook.engine.position import current_call
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.python_flags import finds_the_hook, is_python
from agent_hook.replay.seal_sockets import Address as Address
from agent_hook.replay.seal_sockets import address_from, as_text, open_connections, peer_of, watch_sends
from agent_hook.replay.verdict import Notes
from agent_hook.storage.replay_settings import split_address

_CONNECTING = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_LOOKING_UP = frozenset({"socket.getaddrinfo", "socket.gethostbyname"})
_STARTING = frozenset({"subprocess.Popen", "os.posix_spawn", "os.exec"})
_JUDGED = _CONNECTING | _LOOKING_UP | _STARTING | {"sqlite3.connect", "open", "os.system"}
_STARTS_COMMANDS = ("subprocess", "asyncio", "os")
_SCRATCH_WRITERS = frozenset({"tempfile", "multiprocessing"})
_OPENS_FILES = sys.stdlib_module_names - _SCRATCH_WRITERS
_OWN_MODULES = (__name__, f"{__name__}_windows")
_NO_FILE = re.compile(r"\A(?:/dev/|nul\Z|\Z)|:memory:|__pycache__")
_CLOSING = re.compile(r"close|shutdown|disconnect|quit|__del__")
_ANY_HOST = "*"
UNWATCHED_LIBRARIES = ("uvloop", "grpc", "psycopg", "psycopg2", "pycurl", "curl_cffi", "zmq", "MySQLdb")
"""These connect from C, where there is no audit event."""

_is_programs_work: ContextVar[bool] = ContextVar("agdbg_programs_work", default=False)
_names_of: dict[str, set[str]] = {}
"""By IP address, the host names that were looked up for it."""


class Judge(Protocol):
    """The replay's side of the seal."""

    notes: Notes

    def runs_for_real(self) -> bool:
        """Whether the code that is running is something that the user asked to run."""

    def outside(self, address: Address) -> None:
        """Returns only if the user lets the connection be made."""


@dataclass
class _Seal:
    judge: Judge
    allow: list[Address]
    known: set[Address] = field(default_factory=set)
    """The peers whose connections have been judged or named."""
    reusable: dict[Address, Address] = field(default_factory=dict)
    """By peer, the name of each that live code connected to, or that was connected before the seal."""


_sealed: list[_Seal] = []


def seal(judge: Judge, allow: Iterable[str]) -> None:
    _install()
    _sealed.append(_Seal(judge, [Address(*split_address(each)) for each in allow]))
    note_programs_work()


@contextlib.contextmanager
def sealed(judge: Judge, allow: Iterable[str]) -> Iterator[None]:
    seal(judge, allow)
    try:
        _take_over_open_connections(_sealed[-1])
        yield
        note_unseen_connections()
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
            _names_of.setdefault(str(address[0]), set()).add(as_text(host))
        return found

    @functools.wraps(submit)
    def submit_as_programs_work(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        is_carried = _sealed and _is_programs_work.get() and not type(pool).__name__.startswith("Interpreter")
        return submit(pool, functools.partial(_as_programs_work, function) if is_carried else function, *args, **kwargs)

    socket.getaddrinfo = look_up_and_remember
    ThreadPoolExecutor.submit = submit_as_programs_work  # type: ignore[method-assign]
    watch_sends(socket.socket, _judge_send)  # Before a library, such as trio, keeps the methods for itself.
    if sys.platform == "win32":
        from agent_hook.replay import seal_windows

        seal_windows.install(_audit, _judge_send)
    else:
        sys.addaudithook(_audit)


def _as_programs_work(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _is_programs_work.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        _is_programs_work.reset(token)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _JUDGED and (sealing := _innermost()):
        _judge_event(sealing, event, args)


def _innermost() -> _Seal | None:
    """To be asked once for each event: a test's replay may end while another thread is being judged."""
    return next(iter(_sealed[-1:]), None)


def _judge_event(sealing: _Seal, event: str, args: tuple[Any, ...]) -> None:
    if event in _CONNECTING and args[1] is not None:
        _judge(sealing, address_from(args[1]), is_look_up=False)
    elif event in _LOOKING_UP and args[0] and not _needs_no_server(as_text(args[0])):
        port = as_text(args[1]) if args[1:] else ""
        _judge(sealing, Address(as_text(args[0]), int(port) if port.isdecimal() else None), is_look_up=True)
    elif event == "sqlite3.connect" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        _note_file(sealing, args[0])
    elif event == "os.system" and not sealing.judge.runs_for_real():
        _note_command(sealing, as_text(args[0]))
    elif event in _STARTING and _is_a_new_command(event, args) and not sealing.judge.runs_for_real():
        _note_command(
            sealing, as_text(args[1][2] if list(args[1][1:2]) == ["-c"] and as_text(args[0]) == "/bin/sh" else args[0])
        )


def _is_a_new_command(event: str, args: tuple[Any, ...]) -> bool:
    """`subprocess` may go on to `posix_spawn` after its own event, and `execvp` tries each folder of the PATH."""
    if event == "os.posix_spawn" and _package_of(sys._getframe(3)) == "subprocess":
        return False
    return (event != "os.exec" or os.path.exists(args[0])) and not _is_sealed_too(as_text(args[0]), args[1], args[-1])


def _is_sealed_too(executable: str, argv: Sequence[object], given: Mapping[str, str] | None) -> bool:
    return is_python(executable) and finds_the_hook(list(map(as_text, argv)), os.environ if given is None else given)


def _note_command(sealing: _Seal, command: str) -> None:
    """Only its name, since the rest may hold a secret. The standard library's own, such as `uname`, are left out."""
    caller = _caller_beyond(_STARTS_COMMANDS)
    if caller not in sys.stdlib_module_names:
        name = os.path.basename(next((word for word in command.split() if "=" not in word), "sh"))
        sealing.judge.notes.add("ran", f"the command {name}, whose connections a replay cannot see")


def _note_file(sealing: _Seal, file: object) -> None:
    """The program's own code runs for real, and so do its writes. The hook's, and scratch files, are left out."""
    path = os.fsdecode(file) if isinstance(file, str | bytes | os.PathLike) else ""
    is_programs = _caller_beyond(_OPENS_FILES) not in (None, *_SCRATCH_WRITERS, "agent_hook")
    if is_programs and not _NO_FILE.search(path) and not sealing.judge.runs_for_real():
        sealing.judge.notes.add_once("wrote", safe_text(path))


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _caller_beyond(packages: Container[str]) -> str | None:
    """The package whose code caused the event that is being judged, past the seal's own frames and these packages."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (frame.f_globals.get("__name__") in _OWN_MODULES or _package_of(frame) in packages):
        frame = frame.f_back
    return _package_of(frame) if frame else None


def _is_ip(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return False


def _needs_no_server(host: str) -> bool:
    """Such a look-up may be for listening. If it is for a connection, that is judged by itself."""
    return _is_ip(host) or host in ("localhost", "0.0.0.0", "::", socket.gethostname())


def _names(host: str) -> list[str]:
    return [*sorted(_names_of.get(host, set()) - {host}), host]


def _as_allowed(sealing: _Seal, address: Address, *, is_look_up: bool = False) -> Address | None:
    for each in sealing.allow:
        is_that_port = each.port in (None, address.port) or (is_look_up and address.port is None)
        if is_that_port and each.host in _names(address.host):
            return Address(each.host, address.port)
    return None


def _is_programs_own() -> bool:
    """Once the main thread has ended, only exit handlers are left, in which exporters flush."""
    return _is_programs_work.get() and threading.main_thread().is_alive()


def _judge(sealing: _Seal, address: Address, *, is_look_up: bool) -> None:
    judge, named = sealing.judge, Address(_names(address.host)[0], address.port)
    # A socket that is given a name looks it up in C, so only the port of its peer is known.
    peer = address if address.port is None or _is_ip(address.host) else Address(_ANY_HOST, address.port)
    if _is_between_own_processes():
        pass
    elif judge.runs_for_real():
        if not is_look_up:
            _watch_for_reuse(sealing, peer, named)
    elif allowed := _as_allowed(sealing, address, is_look_up=is_look_up):
        if not is_look_up:
            judge.notes.add("ran", f"a connection to {allowed}")
    elif _is_programs_own():
        judge.outside(named)
        judge.notes.add("ran", f"a connection to {named}")
    else:
        judge.notes.add("refused", f"a background connection to {named}")
        raise ConnectionRefusedError(f"agdbg: a replay makes no connection to {named}")
    if not is_look_up:
        sealing.known.add(peer)


def _watch_for_reuse(sealing: _Seal, peer: Address, named: Address) -> None:
    import ssl  # Not before it is needed, since gevent must be the first to import it.

    sealing.reusable[peer] = named
    for kind in (socket.socket, ssl.SSLSocket):
        watch_sends(kind, _judge_send)


def _judge_send(connection: object, _data: object = None) -> None:
    if not ((sealing := _innermost()) and sealing.reusable) or (peer := peer_of(connection)) is None:
        return
    judge, reusable = sealing.judge, sealing.reusable
    key = peer if peer in reusable else Address(_ANY_HOST, peer.port)
    if (named := reusable.get(key)) is None or judge.runs_for_real():
        return
    if allowed := _as_allowed(sealing, peer) or _as_allowed(sealing, named):
        judge.notes.add_once("ran", f"a connection to {allowed}")
    elif _is_programs_own() and not _may_be_upkeep():
        judge.outside(named)
        reusable.pop(key, None)
        judge.notes.add("ran", f"a connection to {named}")
    else:
        judge.notes.add_once("ran", f"a send to {named} in the background or on closing, over an open connection")


def _may_be_upkeep() -> bool:
    """A heartbeat that a live call left running, or a library's goodbye. To refuse those would break that call."""
    if any(each.kind in ("model", "tool") and each.frame.ended is not None for each in outwards(current_call.get())):
        return True
    codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    in_libraries = itertools.takewhile(lambda code: not is_program_file(code.co_filename), codes)
    return any(_CLOSING.search(code.co_name) for code in in_libraries)


def note_unseen_connections() -> None:
    """Names each that is open now, although no audit event told of it."""
    if (sealing := _innermost()) is None:
        return
    known, notes = sealing.known, sealing.judge.notes
    for peer in sorted(open_connections() - known, key=str):
        if Address(_ANY_HOST, peer.port) not in known:
            known.add(peer)
            notes.add("ran", f"a connection to {peer}, which a replay cannot watch")


def _take_over_open_connections(sealing: _Seal) -> None:
    """They are named even if no send is seen, since code in C may own them."""
    peers = sorted(open_connections(), key=str)
    for each in sealing.allow if peers else ():
        with contextlib.suppress(OSError, UnicodeError):  # Only its IP address is left of a connection's host.
            socket.getaddrinfo(each.host, each.port)
    for peer in peers:
        sealing.known.add(peer)
        _watch_for_reuse(sealing, peer, named := Address(_names(peer.host)[0], peer.port))
        sealing.judge.notes.add("ran", f"perhaps the connection to {named}, which was open before the replay")


def _is_between_own_processes() -> bool:
    """`multiprocessing` talks to its fork server and its managers through sockets."""
    return _caller_beyond(("socket",)) == "multiprocessing"
