"""What calls used: as `genai-prices` extracts it, and added up."""

import functools
import re
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json
from agent_hook.unguarded import off_the_loop

if TYPE_CHECKING:
    from genai_prices.types import Provider

OLLAMA = "ollama"
"""The `provider` of a model that Ollama runs on the user's own machines."""
COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# A key that tells the format of a usage block, and the provider and flavor that `genai-prices` has it under.
_FORMATS = {
    "prompt_tokens": ("openai", "chat"),
    "promptTokenCount": ("google", "default"),
    "inputTokens": ("aws", "default"),
    "input_tokens_details": ("openai", "responses"),
    "input_tokens": ("anthropic", "default"),
}


def extracted(block: dict[str, Json], provider: "Provider | None" = None) -> dict[str, Any]:
    """The counts in a provider's usage block, by the names of `genai-prices`. There are none if it cannot read it.

    A `provider` that serves OpenAI's formats may have its own way to read them.
    """
    block = _in_camel_case(block) if "prompt_token_count" in block else block
    if (key := next((key for key in _FORMATS if key in block), None)) is None:
        return {}
    maker, flavor = _FORMATS[key]
    if provider is None or maker != "openai" or all(each.api_flavor != flavor for each in provider.extractors or ()):
        provider = _provider(maker)
    try:
        return vars(provider.extract_usage({"usage": block, "usageMetadata": block}, api_flavor=flavor)[1])
    except ValueError:
        return {}


@functools.cache
@off_the_loop()
def _provider(name: str) -> "Provider":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().find_provider(None, name, None)


def _in_camel_case(value: Json) -> Json:
    """Gemini's SDK spells the members of a reply in snake case."""
    if isinstance(value, dict):
        return {re.sub("_(.)", lambda found: found[1].upper(), key): _in_camel_case(value[key]) for key in value}
    return list(map(_in_camel_case, value)) if isinstance(value, list) else value


def add_usage(earlier: Usage | None, more: Usage) -> Usage:
    """The counts of both. Each keeps its own price, since that depends on the size of one prompt."""
    if earlier is None:
        return replace(more)
    counts: dict[str, Json] = {name: (getattr(earlier, name) or 0) + (getattr(more, name) or 0) for name in COUNTS}
    counts |= {name: counts[name] or None for name in ("cache_read_tokens", "cache_write_tokens")}
    parts = [*(earlier.parts or [earlier]), *(more.parts or [more])]
    return Usage(**counts, model=more.model if earlier.model is None else earlier.model, parts=parts)


def with_provider_facts(usage: Usage | None, on_the_wire: Usage | None) -> Usage | None:
    """A framework's usage lacks the provider, the tier and the details, which its request showed."""
    if usage is None or on_the_wire is None:
        return usage or on_the_wire
    own_request = (on_the_wire.parts or [on_the_wire])[0]
    if usage.input_tokens in (on_the_wire.input_tokens, own_request.input_tokens):
        return replace(on_the_wire, model=usage.model or on_the_wire.model)
    return replace(usage, provider=usage.provider or own_request.provider, tier=usage.tier or own_request.tier)
