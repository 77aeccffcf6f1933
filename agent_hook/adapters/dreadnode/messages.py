"""dreadnode's messages and replies as plain data, and the way back.

A `Message` hides its content from `repr`, and so from capture, and a tool's arguments are text that no path reaches.
"""

import contextlib
import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from dreadnode.agents.tools import ToolCall
from dreadnode.generators.generator.base import GeneratedMessage
from dreadnode.generators.message import Message
from pydantic import ValidationError

from agent_hook.kit import Refused, complaint, parse_arguments
from agent_hook.kit.values import Json, Path, build, explain_missing, format_path

Shown = dict[str, Any]

_MESSAGE_KEYS = ("role", "content", "tool_calls", "tool_call_id")
_REASONING = "reasoning_content"
_REPLY_KEYS = (*_MESSAGE_KEYS, _REASONING, "stop_reason", "usage", "extra")


def read_arguments(text: str) -> dict[str, Any] | str:
    """Returns the text itself when it is not a JSON object."""
    arguments = parse_arguments(text) if text else None
    return text if arguments is None else arguments


def show_message(message: Message) -> Shown:
    parts = message.content_parts
    if len(parts) <= 1 and all(part.type == "text" for part in parts):
        content = parts[0].text if parts else ""
    else:
        content = [part.model_dump(exclude_none=True, exclude={"cache_control"}) for part in parts]
    shown: Shown = {"role": message.role, "content": content}
    if message.tool_calls:
        shown["tool_calls"] = [_show_request(asked) for asked in message.tool_calls]
    if message.tool_call_id is not None:
        shown["tool_call_id"] = message.tool_call_id
    return shown


def _show_request(asked: ToolCall) -> Shown:
    function = {"name": asked.function.name, "arguments": read_arguments(asked.function.arguments)}
    return {"id": asked.id, "type": asked.type, "function": function}


def show_reply(reply: GeneratedMessage) -> Shown:
    extra = dict(reply.extra)
    reasoning = {_REASONING: extra.pop(_REASONING)} if _REASONING in extra else {}
    usage = reply.usage and reply.usage.model_dump(exclude_unset=True)
    return show_message(reply.message) | reasoning | {"stop_reason": reply.stop_reason, "usage": usage, "extra": extra}


@contextlib.contextmanager
def refusing_invalid(path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise complaint(error, path) from None


def require_keys(shown: Any, known: Collection[str], path: Path) -> None:
    if not isinstance(shown, dict):
        raise Refused(f"{format_path(path)} must be an object, with {', '.join(known)}")
    for key in shown:
        if key not in known:
            raise Refused(explain_missing(dict.fromkeys(known), key, format_path(path)))


def make_message(shown: Any, path: Path, metadata: dict[str, Any] | None = None) -> Message:
    require_keys(shown, _MESSAGE_KEYS, path)
    content, requests = shown.get("content") or "", shown.get("tool_calls")
    if not isinstance(content, str | list):
        raise Refused(f"{format_path((*path, 'content'))} must be text, or a list of parts")
    with refusing_invalid(path):
        return Message(
            shown.get("role"),
            [{"type": "text", "text": content}] if isinstance(content, str) else content,  # Bare text is dedented.
            tool_calls=[_with_text_arguments(each) for each in requests] if isinstance(requests, list) else requests,
            tool_call_id=shown.get("tool_call_id"),
            metadata=dict(metadata or {}),
        )


def _with_text_arguments(asked: Any) -> Any:
    function = asked.get("function") if isinstance(asked, dict) else None
    if not isinstance(function, dict) or isinstance(function.get("arguments"), str):
        return asked
    return asked | {"function": function | {"arguments": json.dumps(function.get("arguments", {}))}}


def make_messages(shown: Any, earlier: Sequence[Message], path: Path) -> list[Message]:
    """The messages of `earlier` that the edit left alone stay the objects they were."""
    if not isinstance(shown, list) or not shown:
        raise Refused(f"{format_path(path)} must be a list of at least one message")
    unused = [(show_message(message), message) for message in earlier]
    made = []
    for index, each in enumerate(shown):
        at = next((at for at, (view, _) in enumerate(unused) if view == each), None)
        metadata = earlier[index].metadata if len(shown) == len(earlier) else None
        made.append(make_message(each, (*path, index), metadata) if at is None else unused.pop(at)[1])
    return made


def make_reply(shown: Any, metadata: dict[str, Any] | None = None) -> GeneratedMessage:
    path = ("result",)
    require_keys(shown, _REPLY_KEYS, path)
    message = make_message({key: shown[key] for key in _MESSAGE_KEYS if key in shown}, path, metadata)
    if not isinstance(shown.get("stop_reason", ""), str):
        raise Refused("result.stop_reason must be text")
    with refusing_invalid(path):
        reply = GeneratedMessage(
            message=message, **{key: shown[key] for key in ("stop_reason", "usage", "extra") if key in shown}
        )
    if _REASONING in shown:
        reply.extra[_REASONING] = shown[_REASONING]
    return reply


def complete_reply(value: Json, replaced: GeneratedMessage | None) -> Shown:
    """Fills in what `return` may leave out. Text stands for a reply that says it."""
    given = build({"content": value} if isinstance(value, str) else value, Any, ("result",))
    if not isinstance(given, dict):
        raise Refused('a reply is text, or an object such as {"content": "…", "tool_calls": […]}')
    if isinstance(given.get("tool_calls"), list):
        given["tool_calls"] = [
            {"id": f"call_{uuid.uuid4().hex[:24]}"} | each if isinstance(each, dict) else each
            for each in given["tool_calls"]
        ]
    usage = show_reply(replaced)["usage"] if replaced else None  # What a replaced reply cost was still spent.
    stop_reason = "tool_calls" if given.get("tool_calls") else "stop"
    return {"role": "assistant", "stop_reason": stop_reason, "usage": usage} | given
