"""One connected inspector: its frames, when its machines are at rest, and `send`."""

import contextlib
import itertools
import json
import threading
import time
from dataclasses import dataclass

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.sync.server import ServerConnection

from agdbg.xstate.actor import Actor
from agdbg.xstate.machine import label
from agdbg.xstate.messages import Answer, Fields, Hello, Message, Reader, Registered
from agdbg.xstate.recorder import READ_ONLY, Recorder
from agdbg.xstate.system import System
from agent_hook.capture.scalars import safe_text
from agent_hook.control.waiting import Reply
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, Send
from agent_hook.protocol.events import Fault, Log
from agent_hook.shield import shielded

MAX_FRAME_BYTES = 32 * 2**20
_REST_SECONDS = 0.05
_MOST_COMPLAINTS = 50


@dataclass
class _Offer:
    actor: Actor
    event: Fields
    reply: Reply


class Program:
    def __init__(self, connection: ServerConnection, recorder: Recorder) -> None:
        self.connection = connection
        self.takes_events = False
        self._recorder = recorder
        self._reader = Reader(self._complain)
        self._system = System(recorder, self._complain, self._introduce)
        self._complaints: set[str] = set()
        self._offers: dict[int, _Offer] = {}
        self._offer_ids = itertools.count(1)
        self._lock = threading.RLock()

    def follow(self) -> None:
        """Until the connection ends."""
        next_look = 0.0
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    for message in self._reader.read(self.connection.recv(_REST_SECONDS)):
                        self._take(message)
                if time.monotonic() >= next_look:
                    next_look = time.monotonic() + _REST_SECONDS
                    self._look_around()
        except ConnectionClosed as closed:
            if closed.sent is not None and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                self._complain(f"a frame was larger than {MAX_FRAME_BYTES // 2**20} MiB, so its connection was closed")
        finally:
            self._close()

    def _complain(self, problem: str) -> None:
        if problem not in self._complaints and len(self._complaints) < _MOST_COMPLAINTS:
            self._complaints.add(problem)
            self._recorder.write(Fault(message=safe_text(problem)))

    def _introduce(self, root: Actor) -> None:
        if not self.takes_events:
            self._recorder.write(Log(call=root.call, level="INFO", logger="agdbg", message=f"read-only: {READ_ONLY}"))

    def _tell(self, message: Fields) -> None:
        with contextlib.suppress(ConnectionClosed):  # Its last frames may still be waiting to be read.
            self.connection.send(json.dumps(message))

    @shielded
    def _take(self, message: Message) -> None:
        with self._lock:
            if isinstance(message, Hello):
                self.takes_events = self._system.sends_functions = message.metadata.get("agdbg") == 1
                if self.takes_events:
                    self._recorder.offer_send(True)
                # The client hangs up on any version but its own.
                self._tell({"type": "@statelyai.registered", "protocolVersion": message.protocol_version})
            elif isinstance(message, Registered):
                self._system.register(message)
            elif isinstance(message, Answer):
                self._take_answer(message)
            else:
                self._system.take(message)

    @shielded
    def _look_around(self) -> None:
        with self._lock:
            self._system.stop_waiting()
            for actor in self._system.actors.values():
                accepts = actor.machine.accepted() if actor.machine and self._has_come_to_rest(actor) else []
                if accepts and actor.call is not None:
                    actor.hold = self._recorder.rest(actor.call, actor.name, accepts, takes_events=self.takes_events)

    def _has_come_to_rest(self, actor: Actor) -> bool:
        if actor.hold is not None or actor.is_processing or actor.backlog or actor.sent_by_hand:
            return False
        is_working = actor.machine is not None and actor.machine.awaits_a_child and self._system.children(actor)
        return not is_working and time.monotonic() - actor.touched >= _REST_SECONDS

    @shielded
    def _close(self) -> None:
        with self._lock:
            while self._offers:
                self._offers.popitem()[1].reply(Ack(ok=False, message="the program left before it answered"))
            self._system.close()

    # Sending.

    def addressees(self, command: Send) -> list[Actor]:
        """The idle machine that the command names, unless only a relative takes the event, such as a busy parent."""
        with self._lock:
            root, actors = self._system.root, self._system.actors.values()
            named = [actor for actor in actors if actor.hold == command.hold]
            roots = {root(actor) for actor in (named if command.hold else actors)}
            accepting = [
                actor
                for actor in actors
                if actor.machine and root(actor) in roots and actor.machine.spell(command.event)
            ]
            fitting = [actor for actor in named if actor in accepting] or accepting
            return fitting or named or [actor for actor in roots if actor.machine]

    def offer(self, actor: Actor, command: Send, reply: Reply) -> None:
        """The program asks the machine first, guards included, and sends only what it would take."""
        if not self.takes_events:
            raise Refused(READ_ONLY)
        with self._lock:
            if actor.machine is None or actor.registered.session_id not in self._system.actors:
                raise Refused(f"{actor.name} has ended")
            if not command.event:
                raise Refused(f"name an event: {', '.join(actor.machine.accepted())}")
            event = {"type": actor.machine.spell(command.event) or command.event}
            try:
                event = _read_payload(command) | event
            except Refused as refusal:
                actor.refuse(event, "invalid-payload", str(refusal), by_hand=True)
                raise Refused(f"invalid-payload: {refusal}") from None
            offer_id = next(self._offer_ids)
            self._offers[offer_id] = _Offer(actor, event, reply)
        session = actor.registered.session_id
        self._tell({"type": "@statelyai.agdbg.send", "id": offer_id, "sessionId": session, "event": event})

    def _take_answer(self, answer: Answer) -> None:
        offer = self._offers.pop(answer.id, None)
        if offer is None:
            return
        actor, name = offer.actor, label(offer.event) or ""
        if actor.machine is None or actor.registered.session_id not in self._system.actors:
            offer.reply(Ack(ok=False, message=f"{actor.name} has ended"))
        elif answer.can:
            actor.sent_by_hand.append((name, lambda: offer.reply(Ack(message=f"sent {name} to {actor.name}"))))
        else:
            cause, message = actor.machine.explain_refusal(name)
            if answer.error is not None:
                cause, message = "invalid-payload", safe_text(f"checking {name} raised {answer.error}")
            actor.refuse(offer.event, cause, message, by_hand=True)
            offer.reply(Ack(ok=False, message=f"{cause}: {message}"))


def _read_payload(command: Send) -> Fields:
    try:
        data = json.loads(command.data.text) if command.data else {}
        json.dumps(data, allow_nan=False)  # JavaScript would drop the whole frame.
    except (ValueError, RecursionError) as error:
        raise Refused(f"the payload is not valid JSON: {error}") from None
    if not isinstance(data, dict) or "type" in data:
        raise Refused('the payload is an object of the event\'s other fields than `type`, such as {"reason": "…"}')
    return data
