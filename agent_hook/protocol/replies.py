"""Reads usage, text and message lists out of captured prompts and replies, whichever provider made them."""

import re

from msgspec.structs import replace

from agent_hook.protocol.events import Usage
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.usage import OLLAMA, add_usage, extracted
from agent_hook.protocol.values import Json, Path

_USAGE_PATHS: tuple[Path, ...] = (
    ("usage",), ("usage_metadata",), ("usageMetadata",), ("message", "usage"), ("response", "usage"),
    ("metadata", "usage"), (),
)  # fmt: skip
_INPUT_KEYS = (
    "input_tokens", "prompt_tokens", "promptTokenCount", "prompt_token_count", "inputTokens", "prompt_eval_count",
)  # fmt: skip
_OUTPUT_KEYS = (
    "output_tokens", "completion_tokens", "candidatesTokenCount", "candidates_token_count", "outputTokens",
    "eval_count",
)  # fmt: skip
_TOTAL_KEYS = ("total_tokens", "totalTokenCount", "total_token_count", "totalTokens")
_PLAIN_KEYS = frozenset((*_INPUT_KEYS, *_OUTPUT_KEYS, *_TOTAL_KEYS))
# Where frameworks and gateways put what `genai-prices` finds in a provider's own block.
_CACHE_READ_PATHS: tuple[Path, ...] = (
    ("cache_read_tokens",), ("input_token_details", "cache_read"), ("cache_read_input_tokens",),
)  # fmt: skip
_CACHE_WRITE_PATHS: tuple[Path, ...] = (
    ("cache_write_tokens",), ("input_token_details", "cache_creation"), ("cache_creation_input_tokens",),
)  # fmt: skip
_MODEL_PATHS: tuple[Path, ...] = (
    ("model",), ("model_name",), ("modelVersion",), ("model_version",), ("response_metadata", "model_name"),
    ("message", "model"),
)  # fmt: skip
_TIER_PATHS: tuple[Path, ...] = (
    ("service_tier",), ("serviceTier",), ("serviceTier", "type"), ("response_metadata", "service_tier"),
)  # fmt: skip
_USUAL_TIERS = (None, "default", "standard", "auto", "on_demand")
# The top-level counts of Anthropic's usage leave out these iterations.
_BILLED_APART = ("compaction", "advisor_message")
# The host and a first word tell every provider with list prices. The rest of a gateway's path may be a secret.
_PROVIDER_URL = re.compile(r"https://[^/]+(?:/[a-z-]{1,20}(?=/))?")
_LABEL_KEYS = ("modality", "ttl")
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


def read_usage(reply: Json, url: str | None = None) -> Usage | None:
    """The token counts, and whatever else decides the price. `url` is where the request went, without credentials.

    `genai-prices` takes a fifth of a second to import, so it is asked only where there is more than two plain counts.
    """
    if not isinstance(reply, dict):
        return None
    for path in _USAGE_PATHS:
        if path and path[0] not in reply:
            continue
        if isinstance(block := lookup(reply, path), dict) and (usage := _read_counts(block, is_nested=bool(path))):
            break
    else:
        return None
    usage.model = first_text(reply, _MODEL_PATHS)
    if usage.output_tokens is None and "embeddings" in reply:
        usage.output_tokens = 0
    if url and (provider := _PROVIDER_URL.match(url)):
        usage.provider = provider[0]
    elif "eval_count" in block and not str(usage.model).endswith("cloud"):
        usage.provider = OLLAMA
    tier, speed = first_text(reply, _TIER_PATHS) or first_text(block, _TIER_PATHS), first_text(block, (("speed",),))
    if tier not in _USUAL_TIERS or speed not in _USUAL_TIERS:
        usage.tier = {key: name for key, name in (("service_tier", tier), ("speed", speed)) if name}
    for each in block["iterations"] if isinstance(block.get("iterations"), list) else ():
        if isinstance(each, dict) and each.get("type") in _BILLED_APART and (more := _read_counts(each)):
            own_model = first_text(each, _MODEL_PATHS)
            more = replace(more, model=own_model, provider=usage.provider, tier=None if own_model else usage.tier)
            usage = add_usage(usage, more)
    return usage


def _read_counts(block: dict[str, Json], *, is_nested: bool = True) -> Usage | None:
    read, written, total = _count(block, _INPUT_KEYS), _count(block, _OUTPUT_KEYS), _count(block, _TOTAL_KEYS)
    if read is None and written is None:
        return None
    usage = Usage(input_tokens=read, output_tokens=written)
    if not block.keys() <= _PLAIN_KEYS:
        counts = {}
        if is_nested and not (details := _numbers_in(block)).keys() <= _PLAIN_KEYS:
            usage.details, counts = details, extracted(details)
        usage.input_tokens, usage.output_tokens = counts.get("input_tokens", read), counts.get("output_tokens", written)
        usage.cache_read_tokens = counts.get("cache_read_tokens") or _found(block, _CACHE_READ_PATHS)
        usage.cache_write_tokens = counts.get("cache_write_tokens") or _found(block, _CACHE_WRITE_PATHS)
    if total is not None and usage.input_tokens is not None and total >= (usage.tokens or 0):
        usage.output_tokens = total - usage.input_tokens  # Some servers show thinking only in the total.
    return usage


def _count(block: dict[str, Json], keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if type(count := block.get(key)) is int:
            return count
    return None


def _found(block: dict[str, Json], paths: tuple[Path, ...]) -> int | None:
    for path in paths:
        if path[0] in block and type(count := lookup(block, path)) is int and count:
            return count
    return None


def _numbers_in(block: dict[str, Json]) -> dict[str, Json]:
    """Without the zeros and the text, which decide no price."""
    kept: dict[str, Json] = {}
    for key, value in block.items():
        if isinstance(value, dict):
            value = _numbers_in(value)
        elif isinstance(value, list) and key != "iterations":
            value = [_numbers_in(each) for each in value if isinstance(each, dict)]
        elif not (0 <= value < 2**48 if type(value) is int else key in _LABEL_KEYS and isinstance(value, str)):
            continue
        if value or key in _PLAIN_KEYS:
            kept[key] = value
    return kept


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
