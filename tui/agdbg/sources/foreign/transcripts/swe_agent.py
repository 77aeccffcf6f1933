"""SWE-agent's `.traj` files. They count tokens only for the run as a whole.

Without tool calls, an `action` is one, named by its first word. Demonstrations are not counted. Each attempt is a run,
which fails if a limit or an error ended it.
"""

from pathlib import Path

from agdbg.sources.foreign.transcripts import messages
from agdbg.sources.foreign.transcripts.counts import usage_in, whole_numbers
from agdbg.sources.foreign.transcripts.turns import (
    Context,
    Note,
    Reply,
    Said,
    Transcript,
    Turn,
    output_of_command,
    unseen_replies,
)
from agdbg.text.values import embedded_json
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.events import Failure
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a SWE-agent trajectory"
_SENT_KEYS = ("role", "content", "tool_calls")
_ORDINARY_ENDS = ("submitted", "exit_command")


def recognises(run: Json) -> bool:
    return (
        isinstance(lookup(run, ("trajectory", 0, "action")), str)
        or isinstance(lookup(run, ("attempts", 0, "trajectory")), list)
        or any(isinstance(lookup(run, ("history", 0, key)), str) for key in ("agent", "message_type"))
    )


def read(run: Json, path: Path) -> list[Transcript]:
    return [_attempt(each) for each in run.get("attempts") or [run]]


def _attempt(run: Json) -> Transcript:
    turns: list[Turn] = []
    for index, raw in enumerate(run["history"]):
        turns.append(_turn(messages.checked_message(index, raw), turns[-1] if turns else None))
    if turns and isinstance(turns[-1], Reply) and run.get("trajectory"):  # The model is not told the last output.
        turns += [output_of_command(run["trajectory"][-1].get("observation"))] if turns[-1].commands else []
    info = run.get("info") or {}
    stats = whole_numbers(info.get("model_stats") or {})
    # A reply in the wrong format is asked for again, and left out of the history.
    turns += unseen_replies((stats.get("api_calls") or 0) - sum(isinstance(turn, Reply) for turn in turns))
    config, status = run.get("replay_config"), info.get("exit_status")
    return Transcript(
        turns=turns,
        model=first_text(embedded_json(config) if isinstance(config, str) else config, (("agent", "model", "name"),)),
        total=usage_in({"input_tokens": stats.get("tokens_sent"), "output_tokens": stats.get("tokens_received")}),
        error=Failure(type=str(status), message="") if status and status not in _ORDINARY_ENDS else None,
    )


def _turn(raw: Json, last: "Turn | None") -> Turn:
    message = {key: raw[key] for key in _SENT_KEYS if raw.get(key) is not None}
    if raw.get("tool_call_ids"):
        message["tool_call_id"] = raw["tool_call_ids"][0]
    if raw.get("is_demo"):
        return Context(message)
    if raw["role"] != "assistant":
        is_output = isinstance(last, Reply) and last.commands
        return output_of_command(message.get("content"), message) if is_output else Said(message)
    action, text = (raw.get("action") or "").strip(), read_message(message).text
    if action.startswith("exit_") or (not action and text.startswith("Exit due to")):  # The agent's own words.
        return Note("exit", text)
    is_in_text = action and not message.get("tool_calls")
    return Reply([message], commands=[Part("call", {"command": action}, action.split()[0])] if is_in_text else [])
