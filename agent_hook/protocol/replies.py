"""Reads usage, text and message lists out of captured prompts and replies, whichever provider made them."""

from agent_hook.protocol.events import Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, Path

_USAGE_PATHS: tuple[Path, ...] = (("usage",), ("usage_metadata",), ("message", "usage"), ("response", "usage"), ())
_INPUT_KEYS = ("input_tokens", "prompt_tokens", "prompt_token_count", "prompt_eval_count")
_OUTPUT_KEYS = ("output_tokens", "completion_tokens", "candidates_token_count", "eval_count")
# Anthropic counts cached input apart from `input_tokens`. `prompt_tokens` always includes it.
_CACHED_KEYS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_CACHE_READ_PATHS: tuple[Path, ...] = (
    ("cache_read_input_tokens",), ("cache_read_tokens",), ("cached_content_token_count",),
    ("prompt_tokens_details", "cached_tokens"), ("input_tokens_details", "cached_tokens"),
    ("input_token_details", "cache_read"),
)  # fmt: skip
_CACHE_WRITE_PATHS: tuple[Path, ...] = (
    ("cache_creation_input_tokens",), ("cache_write_tokens",), ("input_token_details", "cache_creation"),
    ("prompt_tokens_details", "cache_write_tokens"), ("input_tokens_details", "cache_write_tokens"),
)  # fmt: skip
_MODEL_PATHS: tuple[Path, ...] = (
    ("model",),
    ("model_name",),
    ("response_metadata", "model_name"),
    ("message", "model"),
)
_CHUNK_TEXT_PATHS: tuple[Path, ...] = (
    (), ("choices", 0, "delta", "content"), ("delta", "text"), ("delta", "content"), ("delta",),
    ("content",), ("text",),
)  # fmt: skip


def first_text(value: Json, paths: tuple[Path, ...]) -> str | None:
    is_dict = type(value) is dict
    for path in paths:
        if is_dict and path and path[0] not in value:  # Nearly all paths end here.
            continue
        if isinstance(found := lookup(value, path), str) and found:
            return str(found)
    return None


def read_usage(reply: Json) -> Usage | None:
    if not isinstance(reply, dict):
        return None
    for path in _USAGE_PATHS:
        counts = lookup(reply, path)
        if not isinstance(counts, dict):
            continue
        read, written = _count(counts, _INPUT_KEYS), _count(counts, _OUTPUT_KEYS)
        if read is not None and "prompt_tokens" not in counts:
            read += sum(_count(counts, (key,)) or 0 for key in _CACHED_KEYS)
        if thoughts := _count(counts, ("thoughts_token_count",)):  # Gemini counts these apart from the answer.
            written = (written or 0) + thoughts
        if read is not None or written is not None:
            cached, stored = (
                next((found for path in paths if type(found := lookup(counts, path)) is int and found), None)
                for paths in (_CACHE_READ_PATHS, _CACHE_WRITE_PATHS)
            )
            model = first_text(reply, _MODEL_PATHS)
            return Usage(
                input_tokens=read,
                output_tokens=written,
                model=model,
                cache_read_tokens=cached,
                cache_write_tokens=stored,
            )
    return None


def _count(counts: dict[str, Json], keys: tuple[str, ...]) -> int | None:
    return next((counts[key] for key in keys if type(counts.get(key)) is int), None)


def chunk_text(chunk: Json) -> str | None:
    return first_text(chunk, _CHUNK_TEXT_PATHS)


def is_message_list(value: Json) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return False
    return "role" in value[0] or "parts" in value[0] or {"type", "content"} <= value[0].keys()


def message_list_key(members: Json) -> str | None:
    """The key of the conversation among a call's arguments or a state's fields."""
    if not isinstance(members, dict):
        return None
    if isinstance(members.get("messages"), list):
        return "messages"
    return next((key for key, value in members.items() if is_message_list(value)), None)
