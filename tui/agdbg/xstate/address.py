"""Where inspectors connect: a free loopback port, and a path that cannot be guessed."""

import secrets
import socket

VARIABLE = "STATELY_INSPECT_URL"


class Address:
    def __init__(self, descriptor: int | None = None, path: str | None = None) -> None:
        """A new one, or the one that another process has handed over."""
        self.socket = socket.create_server(("127.0.0.1", 0)) if descriptor is None else socket.socket(fileno=descriptor)
        self.path = path or f"/{secrets.token_urlsafe(32)}"
        self.url = f"ws://127.0.0.1:{self.socket.getsockname()[1]}{self.path}"
