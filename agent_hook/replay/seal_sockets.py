"""What no audit event shows: the connections that a process has open, and its sends on them."""

import _socket
import contextlib
import functools
import os
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agent_hook import unguarded

_SENDS = ("send", "sendall", "sendmsg", "sendfile", "write")


class Address(NamedTuple):
    host: str
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host and self.port else self.host
        return f"{host}:{self.port}" if self.port else host


own_pairs: set[Address] = set()
"""Where the halves of a `socketpair` lead on Windows, whose listing may lack one of them."""


def as_text(part: object) -> str:
    return part.decode(errors="replace") if isinstance(part, bytes) else str(part)


def address_from(given: object) -> Address:
    """Of what the `socket` module takes or gives: a host with its port, or a path."""
    return Address(as_text(given[0]), given[1]) if isinstance(given, tuple) else Address(as_text(given))


def peer_of(connection: Any) -> Address | None:
    try:
        peer = connection.getpeername()
    except OSError:
        return None
    return address_from(peer) if peer else None


@functools.cache
def watch_sends(kind: type, before: Callable[[Any, Any], None]) -> None:
    """`before` gets the socket that is about to send, and the data."""

    def watched(send: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(send)
        def watched_send(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
            before(connection, args[0] if args else None)
            return send(connection, *args, **kwargs)

        return watched_send

    for name in _SENDS:
        if hasattr(kind, name):
            setattr(kind, name, watched(getattr(kind, name)))


@unguarded.off_the_loop()
def open_connections() -> set[Address]:
    """Where they lead, whatever code made them. Those that the process accepted, and pairs of its own, are left out."""
    ends = list(_ends_of_streams())
    listening = {own.port for own, peer in ends if peer is None and own.port}
    paired = own_pairs | {own for own, _ in ends if own.port and own.port not in listening}
    return {peer for own, peer in ends if peer and own.port not in listening and peer not in paired}


if sys.platform == "win32":

    def _ends_of_streams() -> Iterator[tuple[Address, Address | None]]:
        import psutil

        with contextlib.suppress(psutil.Error, OSError):
            for each in psutil.Process().net_connections("tcp"):
                yield address_from(each.laddr), address_from(each.raddr) if each.raddr else None

else:

    def _ends_of_streams() -> Iterator[tuple[Address, Address | None]]:
        """Without the standard streams, which a service manager may have made sockets."""
        with contextlib.suppress(OSError):
            for descriptor in map(int, os.listdir("/dev/fd")):
                with contextlib.suppress(OSError):  # Another thread may have closed it since.
                    if descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                        yield from _ends_of(descriptor)

    def _ends_of(descriptor: int) -> Iterator[tuple[Address, Address | None]]:
        # Under a default timeout, a new socket object would make the program's connection non-blocking.
        as_it_is, was_blocking = getattr(socket, "SOCK_NONBLOCK", 0), os.get_blocking(descriptor)
        borrowed = _socket.socket(-1, socket.SOCK_STREAM | as_it_is, 0, descriptor)
        try:
            if not as_it_is:
                os.set_blocking(descriptor, was_blocking)
            if borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_STREAM:
                yield address_from(borrowed.getsockname()), peer_of(borrowed)
        finally:
            borrowed.detach()
