"""A transition as a step of its machine's run."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agent_hook.control.stops import Mode, Phase
from agent_hook.engine import placing, recording, specs
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Flow
from agent_hook.engine.position import current_call
from agent_hook.engine.stop_points import last_phase, stop_point
from agent_hook.errors import Refused
from agent_hook.kit.handles import Pending
from agent_hook.kit.statecharts.payloads import Payload

T = TypeVar("T")

_REFUSALS = {
    "return": "the machine has chosen this transition; `raise` stops it",
    "retry": "a transition cannot be taken twice; `send` its event again",
    "set result": "a transition has no result to change; `set state` changes the model",
}


class Transition:
    """From the moment its guards have passed, to the end of its last callback.

    Where one function of the library runs all those callbacks, use `run` or `run_async`. Otherwise call `start` and
    then `finish`, in one thread or task.
    """

    def __init__(
        self,
        machine: object,
        spec: specs.Step,
        parent: Call,
        event: str | None,
        payload: Payload,
        look: Callable[["Transition"], object],
    ) -> None:
        """`look` records the state that the machine is in, once the callbacks are done."""
        spec.args = ({"event": event} if event else {}) | payload.shown
        spec.check = functools.partial(_check_edit, dict(spec.args), "event" in payload.kwargs)
        spec.owner, spec.refuses, spec.edits_in_place, spec.is_own_call = self, _REFUSALS, True, True
        self.call = placing.new_call(spec, parent)
        self.machine = machine
        self.event = event
        self.awaits_entry = False
        """Whether it enters a state, and that is not recorded yet."""
        self.caught: BaseException | None = None
        """What a callback raised, where the library turns that into an event."""
        self._payload = payload
        self._look = look
        self._outer: Call | None = None

    def edited_payload(self) -> Payload | None:
        """What the callbacks are to get, if the user has changed it at the hold before the step."""
        if not self.call.args_edited:
            return None
        args, kwargs, edited = self._payload.args, self._payload.kwargs, self.call.args
        named = {name: edited.get(name, value) for name, value in kwargs.items()}
        return Payload(tuple(edited["args"]) if args and "args" not in kwargs else args, named)

    def run(self, callbacks: Callable[[], T]) -> T:
        self.start().wait()
        try:
            result = callbacks()
        except BaseException as error:
            self.finish(error).wait()
            raise
        self.finish(result=result).wait()
        return result

    async def run_async(self, callbacks: Callable[[], Awaitable[T]]) -> T:
        await self.start()
        try:
            result = await callbacks()
        except BaseException as error:
            await self.finish(error)
            raise
        await self.finish(result=result)
        return result

    def start(self) -> Pending[None]:
        """Holds before the step, and nests later calls in it. If this raises, the step has ended."""
        return Pending(self._start)

    def finish(self, error: BaseException | None = None, result: Any = None) -> Pending[None]:
        """Holds after the step or at its error, and ends it."""
        return Pending(functools.partial(self._finish, error, result))

    def _start(self, mode: Mode) -> Flow[None]:
        recording.begin(self.call)
        self._outer = current_call.get()
        current_call.set(self.call)
        try:
            yield from stop_point(self.call, "before", mode)
        except BaseException as error:
            self._end(error)
            raise

    def _finish(self, error: BaseException | None, result: Any, mode: Mode) -> Flow[None]:
        try:
            yield from stop_point(self.call, self._note_outcome(error, result), mode)
        except BaseException as raised:
            self._end(raised)
            raise
        self._end(error)

    def _note_outcome(self, error: BaseException | None, result: Any) -> Phase | None:
        if error is not None and not isinstance(error, Exception):
            return None
        failure = error or self.caught
        self.awaits_entry &= failure is None
        self._look(self)
        if error is None:
            recording.succeed(self.call, result)
        return last_phase(self.call, failure)

    def _end(self, error: BaseException | None) -> None:
        current_call.set(self._outer)
        recording.end(self.call, error or self.caught)
        # Both would make a reference cycle, which delays the freeing of the payload.
        self.call.spec.owner = self.caught = None


def _check_edit(args: dict[str, Any], is_event_in_payload: bool, edited: dict[str, Any]) -> None:
    if edited.keys() != args.keys():
        raise Refused("the callbacks were matched to this payload, so only its values can change")
    if not is_event_in_payload and edited.get("event") != args.get("event"):
        raise Refused("the machine has already taken this event")
