"""The websocket server: streams the journal and control's status out, and takes commands in.

Most processes never get a client, so the library's server is loaded for the first one.

It uses threads and polls the journal, so the agent never signals it, events batch into frames, and no event loop enters
the program.
"""

from __future__ import annotations

import collections
import contextlib
import logging
import os
import re
import selectors
import socket
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from agent_hook.capture.scalars import safe_text
from agent_hook.control.gate import Gate
from agent_hook.control.waiting import Reply
from agent_hook.protocol.commands import Ack, Command, Message, Request, Status, Tell
from agent_hook.shield import fails_open, tell
from agent_hook.storage.journal import Journal

if TYPE_CHECKING:
    from websockets.http11 import Request as Handshake
    from websockets.http11 import Response
    from websockets.sync.server import ServerConnection

MAX_COMMAND_BYTES = 32 * 2**20
_FRAME_BYTES = 64 * 1024
# The agent's threads never signal new lines: a timer costs them nothing and batches the frames.
_POLL_SECONDS = 0.03
_TICK_SECONDS = 0.5
_PATCHING_SECONDS = 3.0

_encode = msgspec.json.Encoder(enc_hook=str).encode
# A child that is forked in the middle of an import would wait for ever to import the same module.
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


class _RequestId(msgspec.Struct):
    id: int = 0


def _query(handshake: Handshake) -> dict[str, str]:
    return dict(urllib.parse.parse_qsl(handshake.path.partition("?")[2]))


def _wait_for_gevent() -> None:
    """It patches threads first and queues last. A client that was served in between would block the server for ever."""
    deadline = time.monotonic() + _PATCHING_SECONDS
    while (saved := getattr(sys.modules.get("gevent.monkey"), "saved", ())) and "queue" not in saved:
        if time.monotonic() > deadline:
            if "threading" in saved:
                tell("this process cannot be reached, because gevent has patched its threads but not its queues")
            return
        time.sleep(_POLL_SECONDS)


class Server:
    def __init__(
        self,
        journal: Journal,
        gate: Gate,
        execute: Callable[[Command, Reply], None],
        on_tick: Callable[[], object] = bool,
        changed_sources: Callable[[], list[str] | None] = lambda: None,
    ) -> None:
        """Has its port at once, and answers there after `start`. `on_tick` is called about twice a second."""
        self._on_tick = on_tick
        self._changed_sources = changed_sources
        self.token = os.urandom(32).hex()
        self._journal = journal
        self._gate = gate
        self._execute = execute
        self._clients: set[_Client] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._address = self._listener.getsockname()
        self.url = f"ws://127.0.0.1:{self._address[1]}"
        self._handler: Callable[..., None] | None = None
        gate.on_change = self._wake_clients

    def start(self) -> None:
        if self._gate.control.is_armed():  # A process that could not be reached must fail before it holds.
            self._loaded_handler()
        threading.Thread(target=self._accept_forever, name="agdbg-server", daemon=True).start()

    def _loaded_handler(self) -> Callable[..., None]:
        with _loading:
            from websockets.sync.server import serve

            self._handler = (
                self._handler
                or serve(
                    self._serve_client,
                    sock=self._listener,
                    process_request=self._authorize,
                    compression=None,
                    # A debugger suspended with Ctrl-Z is still attached, and loopback reports a dead one at once.
                    ping_interval=None,
                    close_timeout=0.2,
                    max_size=MAX_COMMAND_BYTES,
                    server_header=None,
                    # Outside the logging tree, so that the program's handlers never hear of us.
                    logger=logging.Logger("agdbg", logging.CRITICAL + 1),
                ).handler
            )
            return self._handler

    @fails_open
    def _greet(self, connection: socket.socket, address: object) -> None:
        with connection:
            handle = self._loaded_handler()
            _wait_for_gevent()
            with socket.socket(fileno=connection.detach()) as patched_meanwhile:
                handle(patched_meanwhile, address)

    @fails_open
    def _accept_forever(self) -> None:
        listener = self._listener
        while listener.fileno() >= 0:
            # Made anew each time: if gevent patches the process later, this wait must let its greenlets run. Unlike
            # epoll it has no descriptor, whose number could be the program's by the time that we closed it.
            with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
                selector.register(listener, selectors.EVENT_READ)
                is_called = selector.select(_TICK_SECONDS)
            if not self._still_has_port():
                if listener.detach() >= 0:
                    tell("this process cannot be reached any more, because the program closed the hook's socket")
                return
            if is_called:
                accepted = listener.accept()
                threading.Thread(target=self._greet, args=accepted, name="agdbg-client", daemon=True).start()
            self._on_tick()

    def _still_has_port(self) -> bool:
        """A daemon closes every descriptor, and then opens its own under the same numbers."""
        try:
            return bool(self._listener.getsockname() == self._address)
        except OSError:
            return False

    def _authorize(self, connection: ServerConnection, handshake: Handshake) -> Response | None:
        import hmac
        import http

        if "Origin" in handshake.headers:
            return connection.respond(http.HTTPStatus.FORBIDDEN, "Web pages may not connect.\n")
        offered = "".join(handshake.headers.get_all("Authorization")).encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self.token}".encode()):
            return connection.respond(http.HTTPStatus.UNAUTHORIZED, "The token is missing or wrong.\n")
        if not re.fullmatch(r"end|[0-9]{1,18}", _query(handshake).get("offset", "0")):
            return connection.respond(http.HTTPStatus.BAD_REQUEST, "The offset must be a number of bytes, or end.\n")
        return None

    def _wake_clients(self) -> None:
        for client in list(self._clients):
            client.wake.set()

    def _serve_client(self, connection: ServerConnection) -> None:
        from websockets.exceptions import ConnectionClosed

        query = _query(connection.request) if connection.request else {}
        offset = self._journal.size if query.get("offset") == "end" else int(query.get("offset", 0))
        is_screen = query.get("role") == "screen"
        client = _Client(connection, self._journal, self._gate, offset, self._changed_sources)
        client.is_screen = is_screen
        self._clients.add(client)
        if is_screen:
            self._gate.count_screen(+1)
        try:
            threading.Thread(target=client.send_forever, name="agdbg-sender", daemon=True).start()
            with contextlib.suppress(ConnectionClosed):
                for frame in connection:
                    self._take_request(frame, client)
        finally:
            self._clients.discard(client)
            client.finish(by=0.0)
            if is_screen:
                self._gate.count_screen(-1)

    def _take_request(self, frame: str | bytes, client: _Client) -> None:
        try:
            request = msgspec.json.decode(frame, type=Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            request_id = 0
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                request_id = msgspec.json.decode(frame, type=_RequestId).id
            client.expect_ack(request_id)(Ack(ok=False, message=f"the hook does not understand this command: {error}"))
        else:
            if isinstance(request.command, Tell):
                self._tell_screens(request.command, client.expect_ack(request.id))
            else:
                self._execute(request.command, client.expect_ack(request.id))

    def _tell_screens(self, command: Tell, reply: Reply) -> None:
        for client in list(self._clients):
            if client.is_screen:
                client.queue(Tell(safe_text(command.text)))
        reply(Ack())

    def flush(self, deadline: float) -> None:
        """Lets each client have its last events and acknowledgements."""
        clients = list(self._clients)
        for client in clients:
            client.finish(by=deadline)
        for client in clients:
            client.done.wait(max(0.0, deadline - time.monotonic()))

    def disown(self) -> None:
        """Lets go of the port and the connections, which a forked child must not keep open."""
        self._listener.close()
        for client in list(self._clients):
            client.connection.socket.close()
        self._clients.clear()


class _Client:
    """Sends lines, then the status, then acknowledgements: a client that has an answer also has its effects."""

    def __init__(
        self,
        connection: ServerConnection,
        journal: Journal,
        gate: Gate,
        offset: int,
        changed_sources: Callable[[], list[str] | None],
    ) -> None:
        self.connection = connection
        self.is_screen = False
        self.wake = threading.Event()
        self.done = threading.Event()
        self._journal = journal
        self._gate = gate
        self._offset = offset
        self._changed_sources = changed_sources
        self._told_of: list[str] | None = None
        self._next_look = 0.0
        self._acks: collections.deque[Ack | Tell] = collections.deque()
        self._unanswered: set[int] = set()
        self._finish_by: float | None = None

    def expect_ack(self, request_id: int) -> Reply:
        self._unanswered.add(request_id)

        def reply(ack: Ack) -> None:
            ack.id = request_id
            self._acks.append(ack)
            self._unanswered.discard(request_id)
            self.wake.set()

        return reply

    def queue(self, message: Tell) -> None:
        self._acks.append(message)
        self.wake.set()

    def finish(self, by: float) -> None:
        self._finish_by = by
        self.wake.set()

    @fails_open
    def send_forever(self) -> None:
        from websockets.exceptions import ConnectionClosed

        try:
            with contextlib.suppress(ConnectionClosed), self.connection:
                self._send(self._with_changed_sources(self._gate.status()))
                sent: tuple[int, int] | None = None
                last_round = False
                while not last_round:
                    self.wake.clear()
                    deadline = self._finish_by
                    last_round = deadline is not None and (not self._unanswered or time.monotonic() > deadline)
                    sent = self._send_round(sent)
                    self.wake.wait(0 if last_round else _POLL_SECONDS)
        finally:
            self.done.set()

    def _send_round(self, sent: tuple[int, int] | None) -> tuple[int, int]:
        acks = [self._acks.popleft() for _ in range(len(self._acks))]
        self._gate.follow_plan()
        looks = time.monotonic() >= self._next_look
        with self._gate.lock:
            version, end = (self._gate.version, self._journal.lost), self._journal.size
            status = self._gate.status() if version != sent or looks else None
        if status is not None:
            told_of, status = self._told_of, self._with_changed_sources(status)
            status = status if version != sent or self._told_of != told_of else None
        while self._offset < end and (piece := self._journal.piece(self._offset, _FRAME_BYTES)).data:
            self.connection.send(piece.data)
            self._offset = piece.offset + len(piece.data)
        if status is not None:
            status.caught_up = True
            self._send(status)
        for ack in acks:
            self._send(ack)
        return version

    def _with_changed_sources(self, status: Status) -> Status:
        """For every status, so that the program's files have been read by the time that a user sees a hold."""
        status.changed_sources = self._told_of = self._changed_sources()
        self._next_look = time.monotonic() + _TICK_SECONDS
        return status

    def _send(self, message: Message) -> None:
        self.connection.send(_encode(message), text=True)
