"""What a run used: the size of each prompt, and why it stopped."""

from collections import Counter
from dataclasses import dataclass

from agdbg.model.agents import agent_of
from agdbg.model.entries import Entry, Run
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.model.plumbing import is_wrapper
from agent_hook.control.spending import Spending
from agent_hook.protocol.conversation import estimate_tokens, finish_reason, read_request
from agent_hook.protocol.deltas import common_ends
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.values import Json

MOST_CALLS_READ = 2000


@dataclass(frozen=True)
class ContextSize:
    seq: int
    tokens: int
    is_estimate: bool


def context_sizes(history: History, run: Run) -> list[ContextSize]:
    """Of every model call, or in a very long run of an even sample."""
    sizes = []
    prompt: list[Json] = []
    estimate = 0
    for entry in run.model_calls[:: 1 + len(run.model_calls) // MOST_CALLS_READ]:
        payload = Payload(history, entry)
        if payload.usage is not None and payload.usage.input_tokens:
            sizes.append(ContextSize(entry.seq, payload.usage.input_tokens, is_estimate=False))
        elif latest := read_request(payload.args).prompt:
            shared = len(prompt) if latest[: len(prompt)] == prompt else common_ends(prompt, latest)[0]
            estimate, prompt = estimate + estimate_tokens(latest[shared:]) - estimate_tokens(prompt[shared:]), latest
            sizes.append(ContextSize(entry.seq, max(0, estimate), is_estimate=True))
    return sizes


def spending_by_agent(run: Run) -> dict[tuple[Entry, str], Spending]:
    """Each agent's own, without the agents in it. The word is the step's name, where several of its steps ask a model.

    In a very long run, it is of the latest `MOST_CALLS_READ` calls.
    """
    start, found = max(0, len(run.spenders) - MOST_CALLS_READ), dict[tuple[Entry, str], Spending]()
    for call, (model, usage, is_call) in zip(
        run.spenders[start:], run.usages.between(start, len(run.spenders)), strict=True
    ):
        agent = call if call.kind in ("run", "tool") else agent_of(call)
        step = nearest(call, lambda each: each is agent or (each.kind == "step" and not is_wrapper(each.name)))  # noqa: B023
        key = agent, step.name if step is not None and step is not agent else ""
        if key not in found:
            found[key] = Spending(run.entry.time)
        found[key].add(model, usage, is_call=is_call)
    own = Counter(agent for agent, _ in found)
    steps = Counter(agent.run.entry if agent.kind == "step" and agent.run else agent for agent, _ in found)
    return {
        (agent, step if max(steps[agent], own[agent]) > 1 else ""): spending
        for (agent, step), spending in sorted(found.items(), key=lambda item: item[0][0].seq)
    }


def stop_reason(history: History, run: Run) -> str:
    entry = run.entry
    if any(finding.code == "budget-exhausted" for finding in run.findings) and entry.status != "ok":
        return "stopped by the framework's limit"
    error = Payload(history, entry).error
    if entry.status == "error" and error is not None:
        return f"failed with {error.type}"
    if entry.status != "ok":
        return "not ended" if entry.status == "running" else entry.status
    last = finish_reason(Payload(history, run.last_model_call).result) if run.last_model_call else None
    return f"finished ({last})" if last else "finished"
