"""Runs whose approvals the program has got. They are idle until it resumes them."""

from dataclasses import dataclass
from typing import Any

from agents.items import ToolApprovalItem
from agents.result import RunResultBase
from agents.run_state import RunState

from agent_hook import kit
from agent_hook.adapters.openai_agents.approvals import describe_approval, tell_of_unheld
from agent_hook.adapters.openai_agents.run import AgentsRun, AwaitingApproval

_DECISIONS = {True: "approve", False: "reject", None: "resume"}


@dataclass
class _Asked:
    input: object
    items: list[ToolApprovalItem]


def _fingerprint(items: list[ToolApprovalItem]) -> set[tuple[str | None, str | None]]:
    """What survives `to_string` and `from_string`."""
    return {(item.call_id, item.name) for item in items}


@kit.shielded
def park(run: AgentsRun, result: RunResultBase, items: list[ToolApprovalItem]) -> kit.Parked:
    tell_of_unheld(run, items)
    approvals = [describe_approval(item) for item in items]
    parked = kit.park(run.handle, _Asked(result.input, list(items)), AwaitingApproval(), give_up=run.end)
    for approval in approvals:
        parked.add(approval, at=run.step)
    return parked


def join(state: RunState[Any]) -> AgentsRun | None:
    """The idle run that this state resumes. None for one that another process began, or that was resumed before."""
    items = getattr(state._current_step, "interruptions", [])
    candidates = [each for each in reversed(kit.parked(_Asked)) if _fingerprint(each.key.items) == _fingerprint(items)]
    if not candidates:
        return None
    # Some models give the same call ids in every run.
    parked = max(candidates, key=lambda each: (each.key.items[0] is items[0], each.key.input == state._original_input))
    for approval, item in zip(parked.interrupts, parked.key.items, strict=False):
        decision = state._context.is_tool_approved(item.name, item.call_id) if state._context else None
        parked.settle(approval, kit.Event(_DECISIONS[decision], None))
    return parked.run.owner if parked.close() else None
