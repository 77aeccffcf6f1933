"""mini-swe-agent's trajectories. Its commands are in a reply's text, or from version 2 on may be tool calls.

A bash block is a tool call, with the next message as its result. A reply with several blocks, of which the agent runs
none, is one failed call. An `exit_status` other than `Submitted` fails the run.
"""

import re
from pathlib import Path

from agdbg.sources.foreign.transcripts import messages
from agdbg.sources.foreign.transcripts.calls import calls_in
from agdbg.sources.foreign.transcripts.counts import usage_in, whole_numbers
from agdbg.sources.foreign.transcripts.turns import Reply, Said, Transcript, Turn, output_of_command, unseen_replies
from agent_hook.protocol.conversation import Part, finish_reason, read_message
from agent_hook.protocol.events import Failure
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a mini-swe-agent trajectory"
_BASH_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)[^\S\n]*\n(.*?)\n```", re.DOTALL)
_OUTPUT = "<returncode>"


def recognises(run: Json) -> bool:
    """Its first versions, and many data sets, have only the messages."""
    found = messages.list_in(run)
    return found is not None and (
        str(lookup(run, ("trajectory_format",))).startswith("mini-swe-agent")
        or isinstance(lookup(run, ("info", "mini_version")), str)
        or any(isinstance(lookup(each, ("extra", "actions")), list) or _is_output(each) for each in found)
    )


def _is_output(message: Json) -> bool:
    text = first_text(message, (("content",), ("content", 0, "text"))) or ""
    return text.startswith(_OUTPUT) and message.get("role") == "user"


def read(run: Json, path: Path) -> list[Transcript]:
    turns: list[Turn] = []
    found = messages.list_in(run) or []
    for index, raw in enumerate(found):
        if not isinstance(raw, dict):
            messages.checked_message(index, raw)
        message, extra = {key: value for key, value in raw.items() if key != "extra"}, raw.get("extra") or {}
        if raw.get("role") == "exit":
            if extra.get("exit_status") == "Submitted" and turns and isinstance(turns[-1], Reply):
                turns.append(output_of_command(raw.get("content")))
        elif raw.get("role") == "assistant" or (isinstance(raw.get("output"), list) and "call_id" not in raw):
            turns.append(_reply(index, message, extra, following=found[index + 1 : index + 2]))
        else:
            turns += _input(messages.checked_message(index, message), extra, turns[-1] if turns else None)
    counted = whole_numbers(lookup(run, ("info", "model_stats", "api_calls")))
    if isinstance(counted, int):
        turns += unseen_replies(counted - sum(isinstance(turn, Reply) for turn in turns))
    name = first_text(run, (("instance_id",),))
    model = first_text(run, (("info", "config", "model", "model_name"),))
    return [Transcript(name, turns, model, error=_failure(run))]


def _reply(index: int, message: Json, extra: Json, following: list[Json]) -> Reply:
    response = extra.get("response") or message
    if "role" in message:
        items = [{**message, "finish_reason": reason} if (reason := finish_reason(response)) else message]
    else:  # A whole response of the Responses API.
        items = message["output"]
    reply = Reply(
        [messages.checked_message(index, item) for item in items],
        first_text(response, (("model",),)),
        usage_in(response),
    )
    if not any(map(calls_in, items)):
        actions = _actions("".join(read_message(item).text for item in items), extra, following)
        reply.commands = [Part("call", action, "bash") for action in actions]
    return reply


def _actions(text: str, extra: Json, following: list[Json]) -> list[Json]:
    if "actions" in extra:
        return [{"command": action["command"]} for action in extra["actions"]]
    blocks = [block.strip() for block in _BASH_BLOCK.findall(text)]
    if len(blocks) == 1:
        return [{"command": blocks[0]}]
    if any(map(_is_output, following)):  # The agent was set up with another pattern.
        return [{"command": text}]
    return [{"commands": blocks}] if blocks else []


def _input(message: Json, extra: Json, last: "Turn | None") -> list[Turn]:
    if isinstance(last, Reply) and last.commands:
        is_refused = "commands" in last.commands[0].value  # The agent runs one, or none.
        return [output_of_command(message.get("content"), message, is_error=is_refused)]
    if extra.get("interrupt_type") != "FormatError":
        return [Said(message)]
    # The reply was paid for, but only the complaint about it joins the conversation.
    response = extra.get("response")
    refused = response if isinstance(response, dict) else extra.get("model_response")
    model, usage = first_text(response, (("model",),)), usage_in(response)
    return [Reply([] if refused is None else [refused], model, usage, is_kept=False), Said(message)]


def _failure(run: Json) -> Failure | None:
    status = first_text(run, (("info", "exit_status"),))
    if status is None or status == "Submitted":
        return None
    text = first_text(run, (("messages", -1, "extra", "exception_str"), ("info", "submission")))
    traceback = first_text(run, (("messages", -1, "extra", "traceback"), ("info", "traceback")))
    return Failure(type=status, message=text or "", traceback=traceback or "")
