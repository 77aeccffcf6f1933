"""Asks processes what they are doing. It uses no event loop, whose import would double the time of `agdbg ps`."""

import contextlib
import logging
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
from websockets.client import ClientProtocol
from websockets.exceptions import WebSocketException
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from agent_hook.protocol.commands import Status
from agent_hook.storage.discovery import Announcement

_PATIENCE_SECONDS = 2
_MOST_AT_ONCE = 64


def probe_all(processes: list[Announcement]) -> list[str]:
    """What each is doing, in a word."""
    with ThreadPoolExecutor(_MOST_AT_ONCE) as threads:
        return list(threads.map(_probe, processes))


def _probe(process: Announcement) -> str:
    with contextlib.suppress(OSError, WebSocketException, msgspec.DecodeError):
        return msgspec.json.decode(_first_message(process), type=Status).word
    return "unresponsive"


def _first_message(process: Announcement) -> bytes:
    address, deadline = parse_uri(f"{process.url.rstrip('/')}/?offset=end"), time.monotonic() + _PATIENCE_SECONDS
    protocol = ClientProtocol(address, max_size=None, logger=logging.Logger("agdbg", logging.CRITICAL + 1))
    request = protocol.connect()
    request.headers["Authorization"] = f"Bearer {process.token}"
    protocol.send_request(request)
    message = b""
    with socket.create_connection((address.host, address.port), _PATIENCE_SECONDS) as connection:
        connection.sendall(b"".join(protocol.data_to_send()))
        while protocol.handshake_exc is None and time.monotonic() < deadline and (data := connection.recv(2**16)):
            protocol.receive_data(data)
            for frame in protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.CONT):
                    message += frame.data
                    if frame.fin:
                        return message
    raise ConnectionError
