"""A live process, over its websocket."""

import asyncio
import contextlib
import itertools
import logging
import socket
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from agdbg.errors import BadInput
from agdbg.sources.backlog import Backlog
from agdbg.sources.joiner import Joiner
from agdbg.sources.source import Source, let_the_screen_catch_up
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Command, Message, Request, Status, Tell
from agent_hook.protocol.segments import leading_header
from agent_hook.storage.discovery import Announcement, live_processes
from agent_hook.storage.recording_files import RecordingFiles, SegmentFile

_PATIENCE_SECONDS = 10.0
_decode_message = msgspec.json.Decoder(Message).decode


def open_connection(
    process: Announcement, query: str, tunnel: socket.socket | None = None, ping_seconds: float | None = None
) -> connect:
    return connect(
        f"{process.url.rstrip('/')}/?{query}",
        additional_headers={"Authorization": f"Bearer {process.token}"},
        proxy=None,
        compression=None,
        sock=tunnel,
        ping_interval=ping_seconds,
        ping_timeout=ping_seconds,
        open_timeout=_PATIENCE_SECONDS,
        close_timeout=0.5,
        max_size=None,
        logger=logging.Logger("agdbg", logging.CRITICAL + 1),
    )


class LiveSource(Source):
    """Follows a process, however it is reached, and goes on where it was after a lost connection."""

    FIRST_PAUSE_SECONDS = 0.25

    def __init__(self, process: Announcement, *, as_screen: bool) -> None:
        super().__init__(process.name)
        self.process = process
        self._joiner = Joiner(self.history)
        self._backlog = Backlog()
        self._pause = self.FIRST_PAUSE_SECONDS
        self._role = "screen" if as_screen else "script"
        self._connection: ClientConnection | None = None
        self._has_told_of_losses = False
        self._request_ids = itertools.count(1)
        self._acks: dict[int, Ack] = {}
        self._ack_arrived: dict[int, anyio.Event] = {}

    @property
    def pid(self) -> int | None:
        return self.process.pid or super().pid

    def _connect(self, query: str) -> contextlib.AbstractAsyncContextManager[ClientConnection | None]:
        """Gives None once the process has gone. Raises `TimeoutError` if it may still be there."""
        raise NotImplementedError

    async def _read_the_rest(self) -> None:
        """What the process wrote, but had no time to send."""

    async def follow(self) -> None:
        try:
            while await self._stay_connected() and not self.history.exited:
                self.become("reconnecting", self.problem)
                await anyio.sleep(self._pause)
            await self._read_the_rest()
            self._joiner.finish()
            self.note_lost_events(self.status.lost_events)
        except BadInput as error:
            self.become("failed", str(error))
        else:
            if self.history.changed_source is not None:
                self.become("reloaded")
                return
            self.become("exited" if self.history.exited or self.was_told_to_stop else "died")

    async def _stay_connected(self) -> bool:
        """Returns when the connection ends, with whether the process may still be there."""
        try:
            async with self._connect(f"role={self._role}&offset={self._joiner.offset}") as self._connection:
                if self._connection is None:
                    return False
                with contextlib.suppress(ConnectionClosed):
                    if self.condition == "loading":
                        await self._load(self._connection)
                    async for frame in self._connection:
                        self._take(frame)
                        await let_the_screen_catch_up()
        except TimeoutError:
            pass
        finally:
            self._lose_connection()
        return True

    async def _load(self, connection: ClientConnection) -> None:
        """Until the history has been read, the status and the answers overtake it. What arrives comes first."""
        arriving = None
        try:
            while self._backlog or not self.status.caught_up:
                arriving = arriving or asyncio.ensure_future(connection.recv())
                await (let_the_screen_catch_up() if self._backlog else asyncio.wait([arriving]))
                if not arriving.done():
                    self._index_a_frame()
                    continue
                frame, arriving = arriving.result(), None
                if isinstance(frame, bytes):
                    self._backlog.put(frame)
                else:
                    self._take(frame)
            self._backlog.close()
            self._take_message(self.status)
            self.on_change()
            if arriving is not None:
                self._take(await arriving)
        except ConnectionClosed:
            self._lose_connection()
            while self._backlog:
                self._index_a_frame()
                await let_the_screen_catch_up()
            raise
        finally:
            if arriving is not None:
                arriving.cancel()
                if arriving.done() and not arriving.cancelled():
                    arriving.exception()  # Unless it is fetched, asyncio prints it.
            if self.condition == "loading":
                connection.transport.abort()  # A polite close would wait behind the rest of the history.

    def _index_a_frame(self) -> None:
        frame = self._backlog.take()
        self.loaded = self._backlog.fraction_read if self.status.caught_up else None
        self._take(frame)

    def _lose_connection(self) -> None:
        self._connection, self.knows_status = None, False
        for arrived in self._ack_arrived.values():
            arrived.set()

    def _take(self, frame: str | bytes) -> None:
        if isinstance(frame, bytes):
            self._joiner.feed(frame)
        else:
            with contextlib.suppress(msgspec.ValidationError):  # A message from a newer hook.
                self._take_message(_decode_message(frame))
        self.on_change()

    def _take_message(self, message: Message) -> None:
        if isinstance(message, Status):
            # Another hook's first status may be empty whatever it holds.
            self.status, self.knows_status = message, message.caught_up or bool(message.holds)
            if message.caught_up and not self._backlog:
                if message.lost_events and not self._has_told_of_losses:
                    self._has_told_of_losses = True
                    self.history.note_fault("the disk cannot be written, so events are no longer recorded")
                self.condition, self.was_live = "live", True
                self.history.tick(self.now)
                for hold in (
                    message.holds if any(each.spec.startswith("finding") for each in message.breakpoints) else ()
                ):
                    self.history.foresee_end(hold)
        elif isinstance(message, Tell):
            self.told.append(message.text)
        elif message.id in self._ack_arrived:
            self._acks[message.id] = message
            self._ack_arrived[message.id].set()

    async def request(self, command: Command | Tell) -> Ack:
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


class LiveProcess(LiveSource):
    """On this machine."""

    def __init__(self, process: Announcement, *, as_screen: bool) -> None:
        super().__init__(process, as_screen=as_screen)
        self.launch = process.launch
        self.file = Path(process.recording) if process.recording else None
        self._pin_latest_segment()

    def _pin_latest_segment(self) -> None:
        """Not the earlier ones, or a debugger that stays attached would lift the disk cap."""
        with contextlib.suppress(OSError):
            self._pinned = SegmentFile.open(self.file).pin() if self.file else None

    def _take(self, frame: str | bytes) -> None:
        if isinstance(frame, bytes) and leading_header(frame):
            self._pin_latest_segment()
        super()._take(frame)

    @contextlib.asynccontextmanager
    async def _connect(self, query: str) -> AsyncIterator[ClientConnection | None]:
        async with contextlib.AsyncExitStack() as stack:
            try:
                # A screen may wait for a suspended process as long as the user likes, but a script must not hang.
                pings = None if self._role == "screen" else _PATIENCE_SECONDS
                connection = await stack.enter_async_context(open_connection(self.process, query, None, pings))
            except TimeoutError:
                raise
            except (OSError, WebSocketException, ValueError) as error:
                if self.history.header is None and self.process.recording is None:
                    refused = isinstance(error, InvalidStatus) and error.response.status_code == 401
                    reason = "the token is wrong; put the right one in AGDBG_TOKEN" if refused else str(error)
                    raise BadInput(f"cannot attach to {self.process.url}: {reason}") from None
                if any(each.token == self.process.token for each in live_processes()):
                    raise TimeoutError from None
                connection = None
            yield connection

    async def _read_the_rest(self) -> None:
        with contextlib.suppress(OSError):
            files = RecordingFiles(self.file) if self.file else None
            for piece in files.pieces(self._joiner.offset) if files else ():
                self._take(piece.data)
                await let_the_screen_catch_up()
            if files and (latest := files.segments[-1].header):
                self.status.lost_events = max(self.status.lost_events, latest.lost_events)
