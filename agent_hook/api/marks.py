"""What a program says about its run by hand: `enter`, `refuse`, `emit`, `snapshot`, `usage` and `breakpoint`."""

from typing import TYPE_CHECKING, Any

from agent_hook.process import switch
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.engine.moments import Moment

_CAUSES = ("unknown-event", "invalid-payload", "rejected-by-guard")


@shielded
def _moment() -> "Moment | None":
    session = switch.session()
    if session is None:
        return None
    from agent_hook.engine.moments import Moment
    from agent_hook.engine.placing import enclosing_call

    return Moment(enclosing_call(session))


def enter(state: str, event: str | None = None) -> None:
    """Records a transition to `state`, caused by `event`. It is a stop point."""
    if switch.is_on and (moment := _moment()):
        moment.enter(getattr(state, "value", state), getattr(event, "value", event))


def refuse(event: str, cause: str = "rejected-by-guard", message: str = "", data: Any = None) -> None:
    """Records that the program's own machine did not take `event`. Other causes: `unknown-event`, `invalid-payload`."""
    if cause not in _CAUSES:
        raise ValueError(f"cause must be one of {', '.join(_CAUSES)}; a reason in words goes in message=")
    if switch.is_on and (moment := _moment()):
        moment.refuse(getattr(event, "value", event), cause, message, data)


def emit(name: str, data: Any = None) -> None:
    """Records an event of the program's own domain."""
    if switch.is_on and (moment := _moment()):
        moment.emit(name, data)


def snapshot(label: str = "") -> None:
    """Records the state now, under a label."""
    if switch.is_on and (moment := _moment()):
        moment.snapshot(label)


def usage(*, input_tokens: int | None = None, output_tokens: int | None = None, model: str | None = None) -> None:
    """Reports what a model call used, where that cannot be read from its response."""
    if switch.is_on and (moment := _moment()):
        moment.usage(input_tokens, output_tokens, model)


def breakpoint() -> None:
    """Holds here if a debugger is attached."""
    if switch.is_on and (moment := _moment()):
        moment.breakpoint()
