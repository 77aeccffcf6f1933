"""What the seal would miss or misread on Windows."""

import sys

assert sys.platform == "win32"

import functools
import socket
from asyncio.windows_events import IocpProactor
from collections.abc import Callable
from typing import Any

from agent_hook.protocol.python_flags import words_of

Audit = Callable[[str, tuple[Any, ...]], None]


def install(audit: Audit) -> None:
    """Gives `audit` the events that it would get on any other system."""
    connect, send_to = IocpProactor.connect, IocpProactor.sendto

    # The event loop connects through functions of its own, which raise no audit event.
    @functools.wraps(connect)
    def audited_connect(proactor: IocpProactor, conn: Any, address: Any) -> Any:
        audit("socket.connect", (conn, address))
        return connect(proactor, conn, address)

    @functools.wraps(send_to)
    def audited_send_to(proactor: IocpProactor, conn: Any, buf: Any, flags: int = 0, addr: Any = None) -> Any:
        audit("socket.sendto", (conn, addr))
        return send_to(proactor, conn, buf, flags, addr)

    def translate(event: str, args: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":  # It has one line for all arguments, and seldom an executable.
            words = words_of(args[1])
            is_shell = words[1:2] == ["/c"] and len(words) > 2
            audit(event, (words[2] if is_shell else args[0] or words[0], words, *args[2:]))
        # Every event loop makes a pair of sockets, and here one of the two connects to the other.
        elif event != "socket.connect" or sys._getframe(1).f_code is not pair_code:
            audit(event, args)

    pair_code = getattr(socket, "_fallback_socketpair", socket.socketpair).__code__
    IocpProactor.connect, IocpProactor.sendto = audited_connect, audited_send_to  # type: ignore[method-assign,assignment]
    sys.addaudithook(translate)
