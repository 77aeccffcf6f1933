"""Adds up and combines what calls used."""

from msgspec.structs import replace

from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json

OLLAMA = "ollama"
"""The `provider` of a model that Ollama runs on the user's own machines."""
COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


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
