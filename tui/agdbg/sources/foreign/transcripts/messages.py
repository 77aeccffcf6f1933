"""Message lists as OpenAI, Anthropic, Gemini, Bedrock and LangChain take them. They have no timing."""

from pathlib import Path

from agdbg.errors import BadInput
from agdbg.sources.foreign.transcripts import langchain
from agdbg.sources.foreign.transcripts.calls import unread_call, with_named_input
from agdbg.sources.foreign.transcripts.counts import usage_in
from agdbg.sources.foreign.transcripts.turns import Reply, Said, Transcript, Turn
from agdbg.text.values import preview
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a message list"
LIST_KEYS = "messages, traj, contents, history or input"
_LIST_PATHS = (
    ("messages",), ("traj",), ("contents",), ("history",), ("input",), ("values", "messages"),
    ("channel_values", "messages"),
)  # fmt: skip
_REPLY_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("choices", 0, "message"), ("candidates", 0, "content"), ("output", "message"), ("output",),
)  # fmt: skip
_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "human", "ai", "model")
_CONTENT_KEYS = frozenset({"content", "parts", "text", "refusal", "tool_calls", "function_call", "audio"})
_REQUEST_KEYS = (
    "system", "instructions", "systemInstruction", "system_instruction", "tools", "toolConfig", "response_format",
)  # fmt: skip


class BadMessage(BadInput):
    def __init__(self, index: int, problem: str, message: Json) -> None:
        super().__init__(f"{problem}: {preview(message)}")
        self.index = index


def runs_in(documents: list[Json]) -> list[Json]:
    if _is_message(documents[0]):  # One message on each line.
        return [documents]
    return [run for each in documents for run in (each if isinstance(each, list) and not recognises(each) else [each])]


def list_in(run: Json) -> list[Json] | None:
    if isinstance(run, list):
        return run if run and _is_message(run[0]) else None
    for path in _LIST_PATHS:
        found = lookup(run, path)
        if isinstance(found, list) and (path[-1] in ("messages", "traj") or (found and _is_message(found[0]))):
            return found
    return None


def recognises(run: Json) -> bool:
    return list_in(run) is not None


def read(run: Json, path: Path) -> list[Transcript]:
    envelope = run if isinstance(run, dict) else {}
    turns: list[Turn] = []
    given = list_in(run) or []
    for index, raw in enumerate([*given, *_last_reply(envelope, given)]):
        _add_message(turns, checked_message(index, langchain.unwrapped(raw)))
    label = f"task_id {envelope['task_id']}" if "task_id" in envelope else None
    transcript = Transcript(
        name=first_text(envelope, (("name",), ("id",))) or label,
        turns=turns,
        model=first_text(envelope, (("model",), ("modelId",))),
        request={key: envelope[key] for key in _REQUEST_KEYS if key in envelope},
        total=usage_in(envelope),
        is_as_sent=True,
    )
    return [transcript]


def _last_reply(envelope: Json, given: list[Json]) -> list[Json]:
    """A request that was saved with its response has that reply apart from the messages before it."""
    if given and read_message(langchain.unwrapped(given[-1])).role == "assistant":
        return []
    for holder in (envelope, envelope.get("response")):
        for path in _REPLY_PATHS:
            found = lookup(holder, path)
            if (items := found if isinstance(found, list) else [found]) and all(map(_is_message, items)):
                return items
    return []


def _add_message(turns: list[Turn], message: Json) -> None:
    if read_message(message).role != "assistant":
        turns.append(Said(message))
        return
    reply = turns[-1] if turns else None
    if not (isinstance(reply, Reply) and reply.items and _goes_on(reply.items[-1], message)):
        turns.append(reply := Reply([]))
    reply.items.append(with_named_input(message))
    reply.model = first_text(message, (("model",), *langchain.MODEL_PATHS)) or reply.model
    reply.usage = usage_in(message) or langchain.older_usage(message) or reply.usage


def checked_message(index: int, message: Json) -> Json:
    if not _is_message(message):
        raise BadMessage(index, "has no role", message)
    if str(message.get("role") or "user").strip().lower() not in _ROLES:
        raise BadMessage(index, "has a role that agdbg does not know", message)
    if unread := unread_call(message):
        raise BadMessage(index, f"has {unread}, which could be a call, and which agdbg does not read", message)
    is_elsewhere = _CONTENT_KEYS.isdisjoint(message) and any(isinstance(v, dict | list) for v in message.values())
    if is_elsewhere and not _is_item(message):
        raise BadMessage(index, "has neither content nor parts", message)
    return message


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and (
        isinstance(value.get("role"), str)
        or value.keys() == {"parts"}
        or _is_item(value)
        or langchain.unwrapped(value) is not value
    )


def _is_item(value: dict[str, Json]) -> bool:
    """Of the Responses API, which spreads one reply over several."""
    kind = str(value.get("type"))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output", "_search_output"))


def _goes_on(earlier: Json, later: Json) -> bool:
    """Whether two assistant messages in a row are parts of one reply."""
    if _is_item(earlier) or _is_item(later) or (earlier.get("id") and earlier.get("id") == later.get("id")):
        return True
    if earlier.get("role") == later.get("role") == "model":  # Gemini's chats keep each chunk of a stream.
        return True
    if langchain.is_whole_reply(later):
        return False
    contents = [each.get("content") for each in (earlier, later)]
    block_lists = [content for content in contents if not isinstance(content, str)]  # A string is one text block.
    are_single_blocks = all(isinstance(content, list) and len(content) == 1 for content in block_lists)
    return (
        bool(block_lists)
        and are_single_blocks
        and not all(read_message(each).of_kind("text") for each in (earlier, later))
    )
