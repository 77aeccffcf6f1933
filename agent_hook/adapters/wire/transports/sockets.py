"""Notices a model call that a library writes to a socket by itself. It loads only once a breakpoint is set."""

import re
import socket
import ssl
import traceback
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.transports import is_new_post, without_query
from agent_hook.kit.sockets import watch_sends

_REQUEST_LINE = re.compile(rb"POST (\S+) HTTP/1")
# These have told what they know of the request already, unless the user has left them out.
_CLIENTS = frozenset({"aiohttp", "http", "httpcore", "httpcore2", "urllib3"})


def _before_send(_: Any, data: Any) -> None:
    if isinstance(data, memoryview) and data.ndim != 1:  # A structure or a matrix has no first bytes to slice.
        return
    if isinstance(data, bytes | bytearray | memoryview) and bytes(data[:5]) == b"POST ":
        _note_request(bytes(data[:4096]))


@kit.shielded
def _note_request(start: bytes) -> None:
    packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in traceback.walk_stack(None))
    if (line := _REQUEST_LINE.match(start)) and is_new_post("POST") and _CLIENTS.isdisjoint(packages):
        from agent_hook.adapters.wire import unseen
        from agent_hook.adapters.wire.dialects.routes import dialect_for, is_of_another_format

        path = without_query(line[1].decode(errors="replace"))
        if (dialect := dialect_for(path)) or is_of_another_format(path):
            unseen.note_raw_socket(dialect, start.partition(b"\r\n\r\n")[2])


for kind in (socket.socket, ssl.SSLSocket, ssl.SSLObject):
    watch_sends(kind, _before_send)
