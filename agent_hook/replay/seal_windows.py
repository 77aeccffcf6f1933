"""What the seal would miss or misread on Windows."""

import sys

assert sys.platform == "win32"

import _winapi
import functools
import re
import socket
from asyncio.windows_events import IocpProactor
from collections.abc import Callable
from typing import Any

from agent_hook.protocol.python_flags import words_of
from agent_hook.replay.seal_sockets import address_from, as_text, own_pairs

Audit = Callable[[str, tuple[Any, ...]], None]


_PIPES = re.compile(r"\\\\[^\\]+\\pipe\\", re.IGNORECASE)


def install(audit: Audit, before_send: Callable[[Any], None]) -> None:
    """Gives `audit` the events that it would get on any other system."""
    connect, send_to, send = IocpProactor.connect, IocpProactor.sendto, IocpProactor.send
    connect_pipe, create_file = IocpProactor.connect_pipe, _winapi.CreateFile

    # The event loop connects through functions of its own, which raise no audit event.
    @functools.wraps(connect)
    def audited_connect(proactor: IocpProactor, conn: Any, address: Any) -> Any:
        audit("socket.connect", (conn, address))
        return connect(proactor, conn, address)

    @functools.wraps(send_to)
    def audited_send_to(proactor: IocpProactor, conn: Any, buf: Any, flags: int = 0, addr: Any = None) -> Any:
        audit("socket.sendto", (conn, addr))
        return send_to(proactor, conn, buf, flags, addr)

    @functools.wraps(send)
    def watched_send(proactor: IocpProactor, conn: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(conn, socket.socket):
            before_send(conn)
        return send(proactor, conn, *args, **kwargs)

    @functools.wraps(connect_pipe)
    def audited_connect_pipe(proactor: IocpProactor, address: Any) -> Any:
        audit("socket.connect", (None, address))
        return connect_pipe(proactor, address)

    # Its own audit event garbles the name on Python 3.11.
    @functools.wraps(create_file)
    def audited_create_file(name: str, /, *args: Any) -> Any:
        if _is_pipe(name) and sys._getframe(1).f_globals.get("__name__") != "asyncio.windows_utils":
            audit("socket.connect", (None, name))  # That module only makes the pipes to a child.
        return create_file(name, *args)

    def translate(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and _is_pipe(args[0]):
            audit("socket.connect", (None, args[0]))
        elif event == "subprocess.Popen":  # It has one line for all arguments, and seldom an executable.
            words = words_of(args[1])
            is_shell = words[1:2] == ["/c"] and len(words) > 2
            audit(event, (words[2] if is_shell else args[0] or words[0], words, *args[2:]))
        # Every event loop makes a pair of sockets, and here one of the two connects to the other.
        elif event == "socket.connect" and sys._getframe(1).f_code is pair_code:
            own_pairs.add(address_from(args[1]))
        else:
            audit(event, args)

    pair_code = getattr(socket, "_fallback_socketpair", socket.socketpair).__code__
    IocpProactor.connect, IocpProactor.sendto = audited_connect, audited_send_to  # type: ignore[method-assign,assignment]
    IocpProactor.send, IocpProactor.connect_pipe = watched_send, audited_connect_pipe  # type: ignore[method-assign,assignment]
    _winapi.CreateFile = audited_create_file  # type: ignore[assignment]
    sys.addaudithook(translate)


def _is_pipe(name: object) -> bool:
    return _PIPES.match(as_text(name).replace("/", "\\")) is not None
