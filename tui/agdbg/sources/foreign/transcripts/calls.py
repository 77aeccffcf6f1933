"""The tool calls and results in a message, and what might be one but cannot be read."""

import re

from agdbg.errors import BadInput
from agdbg.text.values import preview
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.values import Json

_CALL_KEYS = ("tool_calls", "invalid_tool_calls", "function_call")
_NAMES_A_CALL = re.compile(r"(?i)(?:call|tool.?use|invocation|(?:tool|function).?(?:request|result|response))s?$")
_ARGUMENT_KEYS = frozenset({"arguments", "args", "input", "parameters"})
_VERCEL_KEYS = frozenset({"toolName", "toolCallId"})
# The provider runs these within one model call. They stay in its reply, as they do in a recording.
_RUN_BY_PROVIDER = re.compile(
    r"(?:server|mcp)_tool_(?:use|call)|\w+_tool_result|(?:web_search|file_search|code_interpreter|image_generation|mcp)_call"
)


def calls_in(message: Json) -> list[Part]:
    calls = _of_kind(message, "call")
    listed = {key: message[key] for key in _CALL_KEYS if message.get(key)} if len(calls) > 1 else {}
    if not listed:
        return calls
    # LangChain has a call both among the content's blocks and beside them.
    beside = _of_kind(listed, "call")
    ids = {part.call_id for part in beside}
    return [part for part in calls[: len(calls) - len(beside)] if part.call_id not in ids] + beside


def results_in(message: Json) -> list[Part]:
    return _of_kind(message, "result")


def _of_kind(message: Json, kind: str) -> list[Part]:
    parts = (_built_in(part) if part.kind == "other" else part for part in read_message(message).parts)
    return [part for part in parts if part.kind == kind]


def _built_in(part: Part) -> Part:
    """The Responses API keeps gaining kinds of call. Those that the client answers all have a `call_id`."""
    match part.value:
        case {"type": str(kind), "call_id": str(call_id), **rest} if kind.endswith("_call"):
            arguments = rest.get("arguments", rest.get("action", rest))
            return Part("call", arguments, kind.removesuffix("_call"), call_id)
        case {"type": str(kind), "call_id": str(call_id), **rest} if kind.endswith("_output"):
            return Part("result", rest.get("output", rest), call_id, call_id)
    return part


def with_named_input(item: Json) -> Json:
    """A custom tool takes free text, which must not be judged as arguments that fail to be JSON."""
    is_free_text = item.get("type") == "custom_tool_call" and isinstance(item.get("input"), str)
    return {**item, "input": {"input": item["input"]}} if is_free_text else item


def could_be_a_call(value: dict[str, Json]) -> bool:
    """Of a tool or of a model."""
    return (
        bool(_NAMES_A_CALL.search(str(value.get("type"))))
        or any(member and _NAMES_A_CALL.search(key) for key, member in value.items())
        or not _VERCEL_KEYS.isdisjoint(value)
        or (bool(value.get("name") or value.get("tool")) and not _ARGUMENT_KEYS.isdisjoint(value))
        or isinstance(value.get("message"), dict)
        or "role" in value
    )


def unread_call(message: dict[str, Json]) -> str | None:
    """Names what could be a call in the message, and would not be counted as one."""
    for key, value in message.items():
        is_read = key == "function_call" or (key in _CALL_KEYS and isinstance(value, list))
        if value and not is_read and isinstance(value, list | dict | str) and _NAMES_A_CALL.search(key):
            return f"the field {key}"
    blocks: list[Json] = [] if "role" in message or "content" in message else [message]
    for content in (message.get("content"), message.get("parts")):
        blocks += content if isinstance(content, list) else [content]
    is_result = message.get("role", message.get("type")) in ("tool", "function") and "content" in message
    for block in (block for block in blocks if isinstance(block, dict)):
        if not _VERCEL_KEYS.isdisjoint(block):
            return "a block of the Vercel AI SDK"
        if is_result or not could_be_a_call(block) or _RUN_BY_PROVIDER.fullmatch(str(block.get("type"))):
            continue
        if not (_of_kind({"content": block}, "call") or results_in({"content": block})):
            return f"a block of type {block['type']}" if "type" in block else f"a block with {', '.join(block)}"
    return None


def checked(message: Json, where: str) -> Json:
    if unread := unread_call(message):
        raise unknown(f"{where} has {unread}", message)
    return message


def unknown(what: str, value: Json) -> BadInput:
    return BadInput(f"{what}, which could be a call, and which agdbg does not read: {preview(value)}")
