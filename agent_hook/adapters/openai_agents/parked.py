"""Runs whose approvals the program has got. They are idle until it resumes them."""

from typing import Any

from agents.run_state import RunState

from agent_hook.adapters.openai_agents.approvals import Approval
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval
from agent_hook.control.waiting import Verdict
from agent_hook.process.session import Session
from agent_hook.shield import shielded

_DECISIONS = {True: "approve", False: "reject", None: "resume"}


class _ParkedRun:
    def __init__(self, run: AgentsRun, result: Any) -> None:
        self.run = run
        self.input = result.input
        self.approvals = [Approval(run, item) for item in result.interruptions]
        self.asked = _fingerprint(result.interruptions)

    def on_end(self, verdict: Verdict) -> None:
        if verdict.how != "program" and self in _parked:
            _parked.remove(self)
            for approval in self.approvals:
                if approval.waiting is not None:
                    approval.waiting.withdraw()
            self.run.end(AwaitingApproval())


_parked: list[_ParkedRun] = []
"""Guarded by control's lock."""


def _fingerprint(items: list[Any]) -> set[tuple[Any, ...]]:
    """What survives `to_string` and `from_string`."""
    return {(item.call_id, item.name) for item in items}


@shielded
def park(run: AgentsRun, result: Any) -> bool:
    waiting = _ParkedRun(run, result)
    with run.session.gate.lock:
        _parked.append(waiting)
        for approval in waiting.approvals:
            approval.park(waiting.on_end)
    return True


def join(session: Session, state: RunState[Any]) -> AgentsRun | None:
    """The idle run that this state resumes. None for one that another process began, or that was resumed before."""
    items = getattr(getattr(state, "_current_step", None), "interruptions", [])
    asked, first_input = _fingerprint(items), getattr(state, "_original_input", None)
    with session.gate.lock:
        candidates = [each for each in _parked if each.asked == asked and each.run.session is session]
        if not candidates:
            return None
        # Some models give the same call ids in every run.
        waiting = max(candidates, key=lambda each: (each.approvals[0].item is items[0], each.input == first_input))
        _parked.remove(waiting)
    context = getattr(state, "_context", None)
    for approval in waiting.approvals:
        item = approval.item
        approval.settle(_DECISIONS[context.is_tool_approved(item.name, item.call_id) if context else None])
    return waiting.run
