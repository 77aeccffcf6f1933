"""One event on its way into a machine, and the record of why the machine did not take it."""

from contextvars import ContextVar
from types import TracebackType
from typing import TYPE_CHECKING, Self

from agent_hook.adapters.machines.lock import current_injection
from agent_hook.adapters.machines.payloads import Payload
from agent_hook.capture.failures import capture_failure
from agent_hook.engine.moments import Moment
from agent_hook.errors import EventRefused
from agent_hook.protocol.paths import suggest
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.adapters.machines.injection import Injection
    from agent_hook.adapters.machines.watched import Watched

current_delivery: ContextVar["Delivery | None"] = ContextVar("agdbg_delivery", default=None)


class Delivery:
    def __init__(self, watched: "Watched", event: str, payload: Payload) -> None:
        self.watched = watched
        self.event = event
        self.payload = payload
        self.is_taken = False
        self.error: BaseException | None = None
        """What the library caught on the way."""
        self.refusal: EventRefused | None = None
        self.injection: Injection | None = None
        self._before = watched.active

    def __enter__(self) -> Self:
        injection = current_injection.get()
        if injection is not None and injection.watched is self.watched and injection.delivery is None:
            self.injection, injection.delivery = injection, self
        self._outer = current_delivery.get()
        current_delivery.set(self)
        return self

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        current_delivery.set(self._outer)
        error = error or self.error
        if error is None or isinstance(error, Exception):
            self._record(error)
        if self.injection is None:  # A task that a callback started keeps this object, and must not keep the rest.
            self.error, self.payload = None, Payload()

    @shielded
    def _record(self, error: BaseException | None) -> None:
        self.refusal = self.refusal or self._refusal(error)
        if self.refusal is not None and self.watched.last_run is not None:
            data = self.injection.data if self.injection else self.payload.shown or None
            Moment(self.watched.last_run).refuse(
                self.event, self.refusal.cause, str(self.refusal), data, by_hand=self.injection is not None
            )

    def _refusal(self, error: BaseException | None) -> EventRefused | None:
        if self.is_taken and not isinstance(error, TypeError):
            return None
        choices = self.watched.choices(self._before, self.event)
        if not choices:
            return not_accepted(self.watched, self.event)
        if isinstance(error, TypeError):
            misfits = [callbacks.misfit(self.payload) for callbacks in choices]
            if all(misfits) or (any(misfits) and not self.is_taken):
                return misfitting(self.event, next(filter(None, misfits)))
        if self.is_taken:
            return None
        guards = "; ".join(self.watched.chart.guards(self._before, self.event))
        message = f"{self.event} was rejected by its guard{guards and ': '}{guards}"
        if error is not None and not isinstance(error, self.watched.refusal_types):
            failure = capture_failure(error, with_traceback=False)
            message += f" (it raised {failure.type}: {failure.message})"
        return EventRefused(message, "rejected-by-guard")


def not_accepted(watched: "Watched", event: str) -> EventRefused:
    accepted = watched.chart.accepted(watched.active)
    listed = f"Accepted: {', '.join(accepted) or 'nothing'}{suggest(event, accepted)}"
    return EventRefused(f"{event} is not accepted in {', '.join(watched.active)}. {listed}")


def misfitting(event: str, misfit: str) -> EventRefused:
    return EventRefused(f"the payload of {event} does not fit {misfit}", "invalid-payload")
