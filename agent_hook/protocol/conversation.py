"""Reads a model call as a conversation, whichever provider's or framework's shapes it uses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_hook.protocol.offered_tools import either_case, offered_in
from agent_hook.protocol.offered_tools import read_tool as read_tool
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text, is_message_list, message_list_key
from agent_hook.protocol.values import ABSENT, TAG, Json, Path, is_object

ENCODED_DATA = re.compile(r"(?:data:(?P<type>[\w.+/-]+);base64,)?[A-Za-z0-9+/]{1024}")
_SYSTEM_KEYS = ("system", "instructions", "system_instructions", "system_prompt")
_GEMINI_SYSTEM_KEYS = ("systemInstruction", "system_instruction")
SYSTEM_KEYS = (*_SYSTEM_KEYS, *_GEMINI_SYSTEM_KEYS)
PROMPT_KEYS = ("input", "prompt", "contents", "query", "question")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "request": "user", "response": "assistant"}
_FINISH_PATHS: tuple[Path, ...] = (
    ("choices", 0, "finish_reason"), ("finish_reason",), ("stop_reason",), ("response_metadata", "finish_reason"),
    ("response_metadata", "stop_reason"), ("incomplete_details", "reason"), ("done_reason",), (0, "finish_reason"),
    ("candidates", 0, "finishReason"), ("candidates", 0, "finish_reason"), ("promptFeedback", "blockReason"),
    ("stopReason",), ("status",),
)  # fmt: skip
_RESULT_NAME_PATHS: tuple[Path, ...] = (("name",), ("tool_name",), ("tool_call_id",))
_ARGUMENT_KEYS = ("arguments", "args", "input", "action", "operation")
_BUILT_IN_CALLS = ("shell_call", "local_shell_call", "apply_patch_call")
_BUILT_IN_RESULTS = tuple(f"{kind}_output" for kind in _BUILT_IN_CALLS)
_TEXT_PATHS: tuple[Path, ...] = (
    ("text",), ("thinking",), ("thinking", 0, "text"), ("reasoning",), ("content",), ("summary", 0, "text"),
)  # fmt: skip
_PLAIN_ROLES = ("system", "user", "assistant")
_REASONING_PATHS: tuple[Path, ...] = (
    ("reasoning_content",), ("reasoning",), ("thinking",), ("additional_kwargs", "reasoning_content"),
)  # fmt: skip


class Part(NamedTuple):
    kind: str
    """`text`, `reasoning`, `call`, `result` or `other`."""
    value: Json
    name: str = ""
    call_id: str | None = None
    is_error: bool = False


class Message(NamedTuple):
    role: str
    parts: list[Part]

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    @property
    def text(self) -> str:
        return "".join([part.value for part in self.parts if part.kind == "text"])


class Request(NamedTuple):
    prompt: list[Json]
    """The raw messages, a separate system prompt first."""
    tools: list[Json]
    parameters: dict[str, Json]


def read_request(args: dict[str, Json]) -> Request:
    rest = dict(args)
    if len(rest) == 1 and message_list_key(only := next(iter(rest.values()))):
        rest = dict(only)
    prompt = [{"role": "system", "content": rest.pop(key)} for key in _SYSTEM_KEYS if rest.get(key)]
    for given in [rest.pop(key) for key in _GEMINI_SYSTEM_KEYS if rest.get(key)]:
        prompt.append({**given, "role": "system"} if is_object(given) else {"role": "system", "content": given})
    key = message_list_key(rest) or next((key for key in PROMPT_KEYS if isinstance(rest.get(key), str | list)), None)
    if key is not None:
        given = rest.pop(key)
        prompt += given if isinstance(given, list) else [{"role": "user", "content": given}]
    tools = offered_in(rest)
    if isinstance(rest.get("tools"), list):
        del rest["tools"]
    if isinstance(config := rest.get("toolConfig"), dict) and "tools" in config:
        del rest["toolConfig"]
        rest |= {key: value for key, value in config.items() if key != "tools"}
    return Request(prompt, tools, rest)


def read_message(raw: Json) -> Message:
    if isinstance(raw, list) and len(raw) == 2 and isinstance(raw[0], str):
        raw = {"role": raw[0], "content": raw[1]}
    if not is_object(raw):
        return Message("user" if isinstance(raw, str) else "?", list(_parts(raw)))
    if len(raw) == 2 and raw.get("role") in _PLAIN_ROLES and type(text := raw.get("content")) is str:  # The usual.
        return Message(raw["role"], [Part("text", text)] if text else [])
    unnamed = "user" if raw.keys() == {"parts"} else "assistant"  # Gemini's default.
    role = (first_text(raw, (("role",), ("kind",), ("type",))) or unnamed).strip().lower()
    if role == "reasoning" or role.endswith(("_call", "_call_output")):
        return Message("tool" if role.endswith("output") else "assistant", list(_parts(raw)))
    if role in ("tool", "function") and "content" in raw:
        name, call_id = first_text(raw, _RESULT_NAME_PATHS), first_text(raw, (("tool_call_id",),))
        return Message("tool", [Part("result", raw["content"], name or "", call_id, raw.get("status") == "error")])
    parts = [Part("reasoning", text) for text in [first_text(raw, _REASONING_PATHS)] if text]
    for key in ("content", "parts", "text", "refusal"):
        parts += _parts(raw[key]) if key in raw else ()
    for key in ("tool_calls", "invalid_tool_calls"):
        if isinstance(raw.get(key), list) and (calls := list(map(_call, raw[key]))):
            # LangChain keeps a provider's own block for a call beside its reading of it.
            ids = {call.call_id for call in calls if call.call_id}
            parts = [part for part in parts if part.kind != "call" or part.call_id not in ids] + calls
    parts += [_call(raw["function_call"])] if raw.get("function_call") else []
    if not parts and (raw.get("audio") or not raw.keys() & {"content", "parts"}):
        parts = [Part("other", raw)]
    return Message(_ROLES.get(role, role), parts)


def read_reply(result: Json) -> list[Message]:
    choices, output = lookup(result, ("choices",)), lookup(result, ("output",))
    if isinstance(choices, list):
        return [read_message(choice.get("message", choice) if is_object(choice) else choice) for choice in choices]
    if isinstance(candidates := lookup(result, ("candidates",)), list):
        return [Message("assistant", read_message(either_case(each, "content") or []).parts) for each in candidates]
    if is_object(lookup(output, ("message",))):
        return [read_message(output["message"])]
    if isinstance(lookup(result, ("response",)), str) and "done" in result:  # Ollama's `generate`.
        return [read_message({"content": result["response"], "thinking": result.get("thinking")})]
    if isinstance(output, list):
        return [Message("assistant", [part for item in output for part in read_message(item).parts])]
    if isinstance(result, list) and is_message_list(result):
        return [Message("assistant", read_message(each).parts) for each in result]
    if is_object(lookup(result, ("message",))):
        return [read_message(result["message"])]
    return [Message("assistant", read_message(result).parts)]


def finish_reason(result: Json) -> str | None:
    return first_text(result, _FINISH_PATHS)


def _call(raw: Json) -> Part:
    if not is_object(raw):
        return Part("other", raw)
    call = next((raw[key] for key in ("function", "custom") if is_object(raw.get(key))), raw)
    arguments = next((call[key] for key in _ARGUMENT_KEYS if key in call), None)
    call_id = first_text(raw, (("call_id",), ("tool_call_id",), ("toolUseId",), ("id",)))
    built_in = raw["type"].removesuffix("_call") if raw.get("type") in _BUILT_IN_CALLS else "?"
    return Part("call", arguments, first_text(call, (("name",), ("tool_name",))) or built_in, call_id)


def _parts(content: Json) -> Iterator[Part]:
    if isinstance(content, list):
        for block in content:
            yield from _parts(block)
    elif isinstance(content, str):
        yield from [Part("text", content)] if content else []
    elif is_object(content):
        yield _block(content)
    elif content is not None and content is not ABSENT:
        yield Part("other", content)


def _block(block: dict[str, Json]) -> Part:
    kind = first_text(block, (("type",), ("part_kind",))) or ""
    if not kind and (part := _keyed_block(block)) is not None:
        return part
    text = first_text(block, _TEXT_PATHS)
    if kind in ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call", *_BUILT_IN_CALLS):
        return _call(block)
    if kind == "retry-prompt" and not block.get("tool_name"):  # It has an id, but answers no call.
        return Part("text", text) if text else Part("other", block)
    if kind in (
        "tool_result",
        "tool-return",
        "retry-prompt",
        "function_call_output",
        "custom_tool_call_output",
        "tool_call_response",
        *_BUILT_IN_RESULTS,
    ):
        call_id = first_text(block, (("tool_use_id",), ("call_id",), ("tool_call_id",), ("id",)))
        value = next((block[key] for key in ("content", "output", "response", "result") if key in block), None)
        name = first_text(block, (("tool_name",),)) or call_id or ""
        return Part("result", value, name, call_id, block.get("is_error") is True)
    if text is not None:
        label = "system" if kind == "system-prompt" else ""
        return Part("reasoning" if kind in ("thinking", "reasoning") else "text", text, label)
    return Part("other", block)


def _keyed_block(block: dict[str, Json]) -> Part | None:
    """Gemini and Bedrock Converse tell a block's kind by its key."""
    if is_object(call := either_case(block, "functionCall") or block.get("toolUse")):
        return _call(call)
    if is_object(result := either_case(block, "functionResponse")):
        value, name = result.get("response"), first_text(result, (("name",),)) or ""
        is_error = isinstance(value, dict) and value.keys() == {"error"}
        return Part("result", value, name, first_text(result, (("id",),)), is_error)
    if isinstance(result := block.get("toolResult"), dict):
        value, call_id = result.get("content"), first_text(result, (("toolUseId",),))
        match value:
            case [{"text": only}] | [{"json": only}]:
                value = only
        return Part("result", value, call_id or "", call_id, result.get("status") == "error")
    if block.get("thought") is True and isinstance(block.get("text"), str):
        return Part("reasoning", block["text"])
    if text := first_text(block, (("reasoningContent", "reasoningText", "text"),)):
        return Part("reasoning", text)
    text = first_text(block, (("citationsContent", "content", 0, "text"),))
    return Part("text", text) if text else None


def estimate_tokens(value: Json) -> int:
    """At four characters a token. Encoded images and files are left out: they are not billed as text."""
    characters, members = 0, [value]
    for member in members:  # Not `leaves`, whose paths would cost more than all the rest.
        if isinstance(member, list):
            members += member
        elif isinstance(member, dict) and TAG not in member:
            members += member.values()
        elif isinstance(member, dict) and member[TAG] == "typed":
            members.append(member["value"])
        else:
            size = len(text := member if isinstance(member, str) else str(member))
            characters += 0 if size >= 1024 and ENCODED_DATA.match(text) and len(set(text[:1024])) > 16 else size + 4
    return round(characters / 4)
