"""One event on its way into a machine, and the record of why the machine did not take it."""

from contextvars import ContextVar
from types import TracebackType
from typing import Any, Self

from agent_hook.capture.failures import capture_failure
from agent_hook.engine.moments import Moment
from agent_hook.errors import EventRefused
from agent_hook.kit.statecharts.payloads import Payload
from agent_hook.kit.statecharts.recorded import RecordedMachine
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

current_delivery: ContextVar["Delivery | None"] = ContextVar("agdbg_delivery", default=None)


class Delivery:
    def __init__(self, machine: RecordedMachine[Any], event: str, payload: Payload) -> None:
        self.machine = machine
        self.event = event
        self.payload = payload
        self.is_taken = False
        self.error: BaseException | None = None
        """What the library caught on the way."""
        self.refusal: EventRefused | None = None
        self.is_injected = False
        """Whether the event came from the debugger or a recording."""
        self.injected_data: Json = None
        self._before = machine.active

    def __enter__(self) -> Self:
        self._outer = current_delivery.get()
        current_delivery.set(self)
        return self

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        current_delivery.set(self._outer)
        error = error or self.error
        if error is None or isinstance(error, Exception):
            self._record(error)
        if not self.is_injected:  # A task that a callback started keeps this object, and must not keep the rest.
            self.error, self.payload = None, Payload()

    @shielded
    def _record(self, error: BaseException | None) -> None:
        self.refusal = self.refusal or self._refusal(error)
        if self.refusal is not None and self.machine.last_run is not None:
            data = self.injected_data if self.is_injected else self.payload.shown or None
            Moment(self.machine.last_run).refuse(
                self.event, self.refusal.cause, str(self.refusal), data, by_hand=self.is_injected
            )

    def _refusal(self, error: BaseException | None) -> EventRefused | None:
        if self.is_taken and not isinstance(error, TypeError):
            return None
        choices = self.machine.choices(self._before, self.event)
        if not choices:
            return not_accepted(self.machine, self.event)
        if isinstance(error, TypeError):
            misfits = [callbacks.misfit(self.payload) for callbacks in choices]
            if all(misfits) or (any(misfits) and not self.is_taken):
                return misfitting(self.event, next(filter(None, misfits)))
        if self.is_taken:
            return None
        guards = "; ".join(self.machine.chart.guards(self._before, self.event))
        message = f"{self.event} was rejected by its guard{guards and ': '}{guards}"
        if error is not None and not isinstance(error, self.machine.refusal_types):
            failure = capture_failure(error, with_traceback=False)
            message += f" (it raised {failure.type}: {failure.message})"
        return EventRefused(message, "rejected-by-guard")


def not_accepted(machine: RecordedMachine[Any], event: str) -> EventRefused:
    accepted = machine.chart.accepted(machine.active)
    listed = f"Accepted: {', '.join(accepted) or 'nothing'}{suggest(event, accepted)}"
    return EventRefused(f"{event} is not accepted in {', '.join(machine.active)}. {listed}")


def misfitting(event: str, misfit: str) -> EventRefused:
    return EventRefused(f"the payload of {event} does not fit {misfit}", "invalid-payload")
