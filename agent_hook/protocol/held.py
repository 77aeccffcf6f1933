"""Conversations that the provider holds, so that a request carries only its new messages.

OpenAI's Responses names the earlier part by `previous_response_id` or `conversation`, and Anthropic by `thread`.
"""

from agent_hook.protocol.paths import lookup
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json, Path

_CONVERSATION_PATHS: tuple[Path, ...] = (("conversation",), ("conversation", "id"))
_LINK_PATHS: tuple[Path, ...] = (("previous_response_id",), ("thread", "previous_message_id"))
_KEPT_BY_A_THREAD = ("system", "tools")


def link_of(request: Json) -> str | None:
    """The id of what this request continues."""
    if not isinstance(request, dict):
        return None
    # A program's own function may well have a parameter named `conversation`.
    named = first_text(request, _CONVERSATION_PATHS)
    is_providers = named and (named.startswith("conv_") or {"model", "input"} <= request.keys())
    return first_text(request, _LINK_PATHS) or (named if is_providers else None)


def is_held(request: Json) -> bool:
    """Whether the program is known to rely on the provider's copy of the conversation."""
    return link_of(request) is not None or lookup(request, ("thread", "type")) == "create"


def links_to(request: Json, reply: Json) -> list[str]:
    """The ids by which a later request can continue from this reply."""
    if not (isinstance(reply, dict) and isinstance(request, dict)):
        return []
    if not (isinstance(reply.get("output"), list) or ("thread" in request and is_held(request))):
        return []
    return [link for link in (first_text(reply, (("id",),)), first_text(request, _CONVERSATION_PATHS)) if link]


def continued(earlier: dict[str, Json], reply: dict[str, Json], request: dict[str, Json]) -> dict[str, Json]:
    """The request as the model saw it. `earlier` is the one that it continues, itself already made whole."""
    if "thread" in request:
        said = {"role": "assistant", "content": reply.get("content")}
        messages = [*_items(earlier.get("messages")), said, *_items(request.get("messages"))]
        return {key: earlier[key] for key in _KEPT_BY_A_THREAD if key in earlier} | request | {"messages": messages}
    held = [*_items(earlier.get("input")), *_items(reply.get("output"))]
    return request | {"input": [*held, *_items(request.get("input"))]}


def loses_instructions(earlier: dict[str, Json], request: dict[str, Json]) -> bool:
    """Unlike the messages, `instructions` count for one request only."""
    return bool(earlier.get("instructions")) and not request.get("instructions")


def _items(given: Json) -> list[Json]:
    if isinstance(given, list):
        return given
    return [{"role": "user", "content": given}] if given else []
