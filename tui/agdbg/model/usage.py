"""What a run used: the size of each prompt, and why it stopped."""

from dataclasses import dataclass

from agdbg.model.entries import Run
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agent_hook.protocol.conversation import estimate_tokens, finish_reason, read_request
from agent_hook.protocol.deltas import common_ends
from agent_hook.protocol.values import Json

_MOST_PROMPTS_READ = 2000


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
    for entry in run.model_calls[:: 1 + len(run.model_calls) // _MOST_PROMPTS_READ]:
        payload = Payload(history, entry)
        if payload.usage is not None and payload.usage.input_tokens:
            sizes.append(ContextSize(entry.seq, payload.usage.input_tokens, is_estimate=False))
        elif latest := read_request(payload.args).prompt:
            shared = len(prompt) if latest[: len(prompt)] == prompt else common_ends(prompt, latest)[0]
            estimate, prompt = estimate + estimate_tokens(latest[shared:]) - estimate_tokens(prompt[shared:]), latest
            sizes.append(ContextSize(entry.seq, max(0, estimate), is_estimate=True))
    return sizes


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
