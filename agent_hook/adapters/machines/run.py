"""A machine's run, and a transition as a step in it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.framework_call import FrameworkCall
from agent_hook.adapters.machines.payloads import Payload
from agent_hook.capture.edits import edit
from agent_hook.control.stops import Frame, Stop
from agent_hook.engine.calls import Call
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.protocol.values import Json, Path

if TYPE_CHECKING:
    from agent_hook.adapters.machines.watched import Watched

_REFUSALS = {
    "return": "the machine has chosen this transition; `raise` stops it",
    "retry": "a transition cannot be taken twice; `send` its event again",
    "set result": "a transition has no result to change; `set state` changes the model",
}


class MachineRun(ActiveRun):
    is_triggered_by_tool = False
    """By the latest trigger. A replay skips that tool, and so does not expect the transition."""

    def __init__(self, watched: "Watched", name: str, parent: Call | None) -> None:
        super().__init__(watched.session, name, state=watched.fields, parent=parent)
        self._watched = watched
        self.frame.is_machine, self.frame.branch = True, watched.branch
        self.defined_at = watched.where

    def stop(self, call: Call, frame: Frame, subject: str, name: str, phase: str) -> Stop:
        stop = super().stop(call, frame, subject, name, phase)
        if isinstance(call, Transition) and frame is call.frame:
            stop.other_names = call.other_names
        return stop

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        """The state is a selection of attributes, so what changed in it is set on their owners."""
        before = self._watched.fields()
        attribute = self._watched.attribute
        # A trial, so that nothing is changed by an edit that is refused.
        trial = edit(before, path, value, in_place=False)
        if trial.get(attribute) != before.get(attribute):
            raise Refused(f"state.{attribute} is the machine's to change; `send` it an event")
        if removed := before.keys() - trial.keys():
            raise Refused(f"state.{min(removed)} cannot be removed from the model")
        after = edit(dict(before), path, value, in_place=True)
        for name, member in after.items():
            if name not in before or before[name] is not member:
                setattr(self._watched.owner_of(name), name, member)
        self.record_edit(writer)


class Transition(FrameworkCall):
    """From the moment its guards have passed, to the end of its last callback."""

    refusals = _REFUSALS

    def __init__(self, watched: "Watched", parent: Call, name: str, event: str | None, payload: Payload) -> None:
        args = ({"event": event} if event else {}) | payload.shown
        super().__init__(watched.session, "step", name, args, parent=parent)
        self.watched = watched
        self.event = event
        self.other_names: Sequence[str] = ()
        self.awaits_entry = False
        """Whether it enters a state, and that is not recorded yet."""
        self.caught: Exception | None = None
        """What a callback raised, where the library turns that into an event."""
        self.defined_at = watched.where
        self._payload = payload

    def stands_for(self, kind: str, name: str, function: Callable[..., Any]) -> bool:
        return False

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if edited.keys() != self.args.keys():
            raise Refused("the callbacks were matched to this payload, so only its values can change")
        if "event" not in self._payload.kwargs and edited.get("event") != self.args.get("event"):
            raise Refused("the machine has already taken this event")

    def edited_payload(self) -> Payload:
        args, kwargs = self._payload.args, self._payload.kwargs
        edited = {name: self.args.get(name, value) for name, value in kwargs.items()}
        return Payload(tuple(self.args["args"]) if args and "args" not in kwargs else args, edited)

    def succeed(self, result: Any) -> Any:
        if self.caught is not None:
            self.set_result(result)
            return self.fail(self.caught)
        self.watched.look(self)
        return super().succeed(result)

    def fail(self, error: BaseException) -> str | None:
        self.awaits_entry = False
        self.watched.look(self)
        return super().fail(error)

    def end(self, error: BaseException | None = None) -> None:
        super().end(error or self.caught)
        self.caught = None
