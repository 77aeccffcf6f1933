"""What a process says, as it ends, about the breakpoints that were armed in it."""

from agent_hook import catalog, dispatch
from agent_hook.capture.scalars import safe_text
from agent_hook.control.machine import Control
from agent_hook.journal import Journal
from agent_hook.protocol.events import Fault
from agent_hook.shield import say


def tell(control: Control, journal: Journal, launch: str | None) -> None:
    ran_an_agent = any(catalog.names(kind) for kind in ("tool", "model", "state"))
    for armed in list(control.breakpoints.values()):
        # `--break` is typed before any name is known, so this is the first moment to say it never matched.
        if launch and ran_an_agent and not armed.hits and (warning := dispatch.unmatched(armed)):
            say(f"breakpoint {armed.id} never fired: {warning}")
            journal.write(Fault(message=safe_text(f"breakpoint {armed.id} never fired: {warning}")))
