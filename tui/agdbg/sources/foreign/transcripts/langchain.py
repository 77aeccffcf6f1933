"""LangChain's messages, as `model_dump`, `messages_to_dict` and `dumpd` write them."""

from agdbg.sources.foreign.transcripts.counts import usage_in
from agent_hook.protocol.events import Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json

MODEL_PATHS = (("response_metadata", "model_name"), ("response_metadata", "model"))
_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}


def unwrapped(raw: Json) -> Json:
    """The message's own fields, with a role. Anything that is not LangChain's is returned as it is."""
    match raw:
        case {"lc": int(), "type": "constructor", "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": dict(fields)} if "content" in fields:
            pass
        case {"type": str(kind), "content": _} if not raw.get("role"):
            fields = raw
        case _:
            return raw
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if (role := fields.get("role") or _ROLES.get(kind)) is None:
        return raw
    message = {"content": "", **fields, "role": role, "type": kind}
    if not (message.get("tool_calls") or message.get("invalid_tool_calls")):  # Older versions have only the provider's.
        provided = fields.get("additional_kwargs")
        message |= {key: provided[key] for key in ("tool_calls", "function_call") if provided and key in provided}
    return message


def is_whole_reply(message: Json) -> bool:
    return bool(message.get("type") == "ai")


def older_usage(message: Json) -> Usage | None:
    """From before `usage_metadata`."""
    blocks = (lookup(message, ("response_metadata", key)) for key in ("token_usage", "tokenUsage", "usage"))
    return next(filter(None, (usage_in({"usage": block}) for block in blocks)), None)
