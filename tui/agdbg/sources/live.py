"""A live process, over its websocket."""

import contextlib
import itertools
import logging
from pathlib import Path

import anyio
import anyio.lowlevel
import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from agdbg.errors import BadInput
from agdbg.sources.recording import feed, read_file
from agdbg.sources.source import Source
from agent_hook.discovery import Announcement
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Command, Message, Request, Status

_RETRY_SECONDS = 0.25
_decode_message = msgspec.json.Decoder(Message).decode


def open_connection(process: Announcement, query: str) -> connect:
    return connect(
        f"{process.url.rstrip('/')}/?{query}",
        additional_headers={"Authorization": f"Bearer {process.token}"},
        proxy=None,
        compression=None,
        ping_interval=None,
        close_timeout=0.5,
        max_size=None,
        logger=logging.Logger("agdbg", logging.CRITICAL + 1),
    )


async def probe(process: Announcement, seconds: float = 2) -> str:
    """What the process is doing, in a word."""
    with anyio.move_on_after(seconds), contextlib.suppress(OSError, WebSocketException):
        async with open_connection(process, "offset=end") as connection:
            return msgspec.json.decode(await connection.recv(), type=Status).word
    return "unresponsive"


class LiveProcess(Source):
    def __init__(self, process: Announcement, *, as_screen: bool) -> None:
        super().__init__(process.name)
        self.process = process
        self.launch = process.launch
        self.file = Path(process.recording) if process.recording else None
        self._role = "screen" if as_screen else "script"
        self._connection: ClientConnection | None = None
        self._request_ids = itertools.count(1)
        self._acks: dict[int, Ack] = {}
        self._ack_arrived: dict[int, anyio.Event] = {}

    @property
    def pid(self) -> int | None:
        return self.process.pid or super().pid

    async def follow(self) -> None:
        try:
            while await self._stay_connected() and not self.history.exited:
                self.become("reconnecting")
                await anyio.sleep(_RETRY_SECONDS)
            if self.file is not None:  # It may have written more than it had time to send.
                with contextlib.suppress(OSError):
                    await feed(self, read_file(self.file, self.history.store.size))
        except BadInput as error:
            self.become("failed", str(error))
        else:
            self.become("exited" if self.history.exited or self.was_told_to_stop else "died")

    async def _stay_connected(self) -> bool:
        """Returns when the connection ends, with whether the process may still be there."""
        try:
            query = f"role={self._role}&offset={self.history.store.size}"
            async with open_connection(self.process, query) as self._connection:
                async for frame in self._connection:
                    self._take(frame)
                    await anyio.lowlevel.checkpoint()
        except (ConnectionClosed, TimeoutError):
            pass
        except (OSError, WebSocketException, ValueError) as error:
            if self.history.header is None and self.process.recording is None:
                refused = isinstance(error, InvalidStatus) and error.response.status_code == 401
                reason = "the token is wrong; put the right one in AGDBG_TOKEN" if refused else str(error)
                raise BadInput(f"cannot attach to {self.process.url}: {reason}") from None
            return False
        finally:
            self._connection = None
            for arrived in self._ack_arrived.values():
                arrived.set()
        return True

    def _take(self, frame: str | bytes) -> None:
        if isinstance(frame, bytes):
            self.history.feed(frame)
        else:
            with contextlib.suppress(msgspec.ValidationError):  # A message from a newer hook.
                self._take_message(_decode_message(frame))
        self.on_change()

    def _take_message(self, message: Message) -> None:
        if isinstance(message, Status):
            self.status = message
            if message.caught_up:
                self.condition = "live"
                for hold in (
                    message.holds if any(each.spec.startswith("finding") for each in message.breakpoints) else ()
                ):
                    self.history.foresee_end(hold)
        elif message.id in self._ack_arrived:
            self._acks[message.id] = message
            self._ack_arrived[message.id].set()

    async def request(self, command: Command) -> Ack:
        if self._connection is None:
            raise Refused("the process has ended" if self.is_over else "not connected to the process; trying again")
        request_id = next(self._request_ids)
        arrived = self._ack_arrived[request_id] = anyio.Event()
        try:
            with contextlib.suppress(ConnectionClosed):
                await self._connection.send(msgspec.json.encode(Request(request_id, command)), text=True)
                await arrived.wait()
        finally:
            del self._ack_arrived[request_id]
        ack = self._acks.pop(request_id, None)
        if ack is None:
            raise Refused("the connection ended before the agent answered, so the command may not have taken effect")
        if not ack.ok:
            raise Refused(ack.message)
        return ack
