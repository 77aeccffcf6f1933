"""One transition being tried. The library asks its guards and runs its callbacks in one method, `execute`."""

from contextvars import ContextVar

from transitions.core import EventData, Transition

from agent_hook import kit
from agent_hook.adapters.machines.transitions import topology
from agent_hook.adapters.machines.transitions.model import WatchedModel, payload_of
from agent_hook.kit import statecharts

_current: ContextVar["Attempt | None"] = ContextVar("agdbg_attempt", default=None)


class Attempt:
    """A block around `execute`. Its step starts in the middle, if the guards pass, and finishes with the block."""

    def __init__(self, watched: WatchedModel, transition: Transition, event_data: EventData) -> None:
        self._watched, self._transition = watched, transition
        self._event_data: EventData | None = event_data
        self._scope = list(vars(event_data.machine).get("prefix_path", ()))
        self._step: statecharts.Transition | None = None

    def __enter__(self) -> None:
        self._outer = _current.get()
        _current.set(self)

    async def __aenter__(self) -> None:
        self.__enter__()

    def __exit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        if step := self._leave():
            step.finish(error).wait()

    async def __aexit__(self, cls: object, error: BaseException | None, traceback: object) -> None:
        if step := self._leave():
            await step.finish(error)

    def _leave(self) -> statecharts.Transition | None:
        _current.set(self._outer)
        # A task that a callback started keeps this object, which must not keep the model alive.
        step, self._step, self._event_data = self._step, None, None
        del self._transition
        return step

    @staticmethod
    def start_step(event_data: EventData) -> kit.Flow[None]:
        """For when the guards have passed. It holds before the step, and hands any edits to the callbacks."""
        attempt = _current.get()
        if attempt is None or attempt._event_data is not event_data:
            return
        watched, transition, scope = attempt._watched, attempt._transition, attempt._scope
        watched.check_payload(lambda: watched.callbacks(watched.active, transition, scope))
        ends = kit.shielded(topology.ends)(event_data.machine, transition, scope)
        if step := ends and watched.transition(*ends, event_data.event.name, payload_of(event_data)):
            yield step.start()
            attempt._step = step
            if edited := step.edited_payload():
                event_data.args, event_data.kwargs = edited.args, edited.kwargs
