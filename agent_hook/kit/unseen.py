"""Tells the user of what a framework does out of the hook's sight, where a breakpoint or a replay expects otherwise."""

from agent_hook import shield
from agent_hook.engine import hosting, placing
from agent_hook.kit.calls import current
from agent_hook.process import fail_closed
from agent_hook.process.adapter_loading import session_for_notices
from agent_hook.shield import tell as tell


def note_risk(kind: str, what: str) -> None:
    """For what may or may not be such a call. It is told as soon as a breakpoint of that kind is set."""
    fail_closed.note_risk(session_for_notices(), kind, what)


@shield.fails_open
def tell_unheld(kind: str, what: str) -> None:
    """If a breakpoint of that kind is armed."""
    if (call := current()) is not None and call.run.may_hold(kind):
        tell(f"`break {kind}` cannot hold {what}")


class ModelTurn:
    """For an adapter that leaves model calls to the wire. Make one before the framework asks its model."""

    def __init__(self) -> None:
        call = hosting.started and placing.open_call(hosting.started)
        self._run = call.run_record if call else None
        self._calls_before = self._run.totals.model_calls if self._run else 0

    @shield.fails_open
    def answered(self, agent: str) -> None:
        if self._run is None or self._run.totals.model_calls > self._calls_before:
            return
        what = f"the model of {agent}, which sent no HTTP request that agdbg reads"
        problem = f"`break model` cannot hold {what}. It has answered once, and `continue` lets it go on so"
        if (call := current()) is not None and call.run.may_hold("model") and shield.record(problem):
            shield.stop_for(shield.PastBreakpoints(problem))
        if (answers := self._run.session.answers) is not None:
            answers.really_ran(what)
