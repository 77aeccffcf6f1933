"""An event from the debugger or a recording: checked, then triggered while no transition is in progress."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.schemas import read_entered
from agent_hook.codec.classes import instances_of, loaded_subclasses
from agent_hook.control.waiting import How
from agent_hook.engine import states
from agent_hook.engine.calls import Call
from agent_hook.engine.moments import Moment
from agent_hook.engine.questions import cause_of
from agent_hook.errors import Refused
from agent_hook.kit.statecharts.delivery import Delivery, misfitting, not_accepted
from agent_hook.kit.statecharts.lock import Busy
from agent_hook.kit.statecharts.payloads import Payload
from agent_hook.kit.statecharts.recorded import RecordedMachine
from agent_hook.kit.statecharts.rest import Rest
from agent_hook.protocol.commands import Ack, Send
from agent_hook.protocol.values import Json

current_injection: ContextVar["Injection | None"] = ContextVar("agdbg_injection", default=None)

_POLL_SECONDS = 0.01
# How long `send` waits to tell where the machine went, and how long for its turn and its guards.
_OUTCOME_SECONDS = 1.0
_TURN_SECONDS = 3.0
_BUSY = "nothing was sent: a transition is in progress, or the machine's event loop is blocked"


class Injection:
    def __init__(
        self,
        machine: RecordedMachine[Any],
        rest: Rest,
        event: str,
        data: Json,
        how: How,
        take: Callable[[], bool] = lambda: True,
    ) -> None:
        """`take` is called just before the event is triggered, and calls it off by returning False."""
        self.machine = machine
        self.lock = machine.lock
        self.event = event
        self.data = data
        self.how = how
        self.has_begun = False
        self.delivery: Delivery | None = None
        self.steps: set[Call] = set()
        self.rest = rest
        self.outlasts_rest = False
        """Whether it was meant for the machine, rather than for one of its rests."""
        self._take = take
        self._payload = Payload()
        self._checked_in = machine.active
        self._error: BaseException | None = None
        self._is_called_off = False
        self._done = threading.Event()

    @classmethod
    def by_hand(cls, machine: RecordedMachine[Any], rest: Rest, command: Send) -> Self:
        data = command.data.text if command.data else None
        injection = cls(machine, rest, command.event, data, "send")
        with injection._recording_refusal():
            injection.data = None if data is None else read_entered(data, lambda value: value)
        injection.check()
        return injection

    @classmethod
    def between_transitions(cls, machine: RecordedMachine[Any], command: Send) -> Self:
        """For a machine that is at work, or never pauses long enough to be listed."""
        deadline = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < deadline:
            with machine.lock.mutex:
                if machine.is_finished():
                    raise Refused("nothing was sent: the machine has finished")
                if machine.lock.is_free and (rest := machine.settle()):
                    injection = cls.by_hand(machine, rest, command)
                    injection.outlasts_rest = True
                    return injection
            time.sleep(_POLL_SECONDS)
        raise Refused(_BUSY)

    @contextlib.contextmanager
    def _recording_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            Moment(self.rest.call).refuse(self.event, cause_of(refusal), str(refusal), self.data, by_hand=True)
            raise

    def check(self) -> None:
        """Checks all but the guards, which are the program's code and run once, when the event is triggered."""
        machine, active = self.machine, self._checked_in
        with self._recording_refusal():
            spellings = [each for each in machine.chart.accepted(active) if each.lower() == self.event.lower()]
            self.event = spellings[0] if len(spellings) == 1 else self.event
            choices = machine.choices(active, self.event)
            if not choices:
                raise not_accepted(machine, self.event)
            payload = Payload.from_json(self.data)
            fitting = next((callbacks for callbacks in choices if callbacks.misfit(payload) is None), None)
            if fitting is None:
                raise misfitting(self.event, str(choices[0].misfit(payload)))
            self._payload = fitting.typed(self.event, payload)

    def begin(self) -> None:
        """The lock calls this once nothing else is at work. It raises if the event must wait, or no longer applies."""
        if self.machine.has_backlog():
            raise Busy
        if self.outlasts_rest and not self._is_called_off:
            if self.machine.active != self._checked_in and not self.machine.is_finished():
                raise Busy
            self.rest = self.machine.settle() or self.rest
        if self._is_called_off or self.rest.is_over or self.machine.active != self._checked_in or not self._take():
            raise Refused(f"nothing was sent: the program moved the machine first, to {', '.join(self.machine.active)}")
        states.snapshot(self.rest.call.run_record, self.rest.call)
        self.has_begun = True

    # Triggering the event. An injection is a `Waitable`: waiting for it makes one attempt, in the caller's thread.

    def wait(self) -> None:
        with self._attempt():
            self.machine.trigger(self.event, self._payload)

    async def wait_async(self) -> None:
        with self._attempt():
            await self.machine.trigger(self.event, self._payload)

    @contextlib.contextmanager
    def _attempt(self) -> Iterator[None]:
        token = current_injection.set(self)
        try:
            yield
        except Busy:
            return
        except BaseException as error:  # The program did not send this event, so it must not meet its failure.
            self._error = error
        finally:
            current_injection.reset(token)
            self.lock.give_way(self)
        self.conclude()

    def conclude(self) -> None:
        self.lock.give_way(self)
        self.machine.settle()
        self._done.set()

    def start(self) -> None:
        """On the loop of an async machine, or else on a thread, for which the program's exit waits."""
        loop = self._loop() if self.machine.is_async else None
        if loop is not None:
            self._task = asyncio.run_coroutine_threadsafe(self._persist_async(), loop)
        else:
            work = (lambda: asyncio.run(self._persist_async())) if self.machine.is_async else self._persist
            threading.Thread(target=work, name="agdbg-send", daemon=False).start()

    def _loop(self) -> asyncio.AbstractEventLoop | None:
        last = self.machine.loop()
        if last is not None and last.is_running():
            return last
        # The machine was built before the program's loop began, and has not been triggered in it.
        loops = instances_of(loaded_subclasses(asyncio.AbstractEventLoop))
        running = [loop for loop in loops if loop.is_running()]
        if len(running) > 1:
            raise Refused("the program runs several event loops, and has not used this machine in any of them yet")
        return running[0] if running else None

    def _persist(self) -> None:
        self.wait()
        while not (self._done.wait(_POLL_SECONDS) or self._is_called_off):
            self.wait()

    async def _persist_async(self) -> None:
        await self.wait_async()
        while not (self._done.is_set() or self._is_called_off):
            await asyncio.sleep(_POLL_SECONDS)
            await self.wait_async()

    @property
    def is_over(self) -> bool:
        return self._done.is_set() or self._is_called_off

    # Telling the user.

    def send(self) -> Ack:
        self.start()
        began = time.monotonic()
        while not self._done.wait(_POLL_SECONDS) and not self._is_held():
            if time.monotonic() - began > (_OUTCOME_SECONDS if self.steps else _TURN_SECONDS):
                break
        with self.lock.mutex:
            self._is_called_off = not self.has_begun
        if self.delivery is not None and self.delivery.refusal is not None:
            raise self.delivery.refusal
        error = self._error or (self.delivery.error if self.delivery else None)
        if not self.has_begun and (error is None or isinstance(error, Refused)):
            raise error or Refused(_BUSY)
        failure = capture_failure(error, with_traceback=False) if error else None
        problem = f"it raised {failure.type}: {failure.message}" if failure else None
        if problem and not self.steps:
            raise Refused(f"{self.event} was not taken: {problem}")
        sent = f"sent {self.event} to {self.rest.call.name}"
        if not self._done.is_set():
            return Ack(message=sent if self.steps else f"{sent}, whose guards have not decided yet")
        return Ack(message=f"{sent}, now in {', '.join(self.machine.active)}", warning=problem)

    def _is_held(self) -> bool:
        run = self.rest.call
        with run.session.gate.lock:
            frames = [held.stop.frame for held in run.session.gate.control.holds.values() if held.hold.kind == "hold"]
        return self.has_begun and any(run.frame in frame.lineage() for frame in frames)
