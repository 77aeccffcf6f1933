"""The price of one call, as `genai-prices` extracts and works it out from its bundled list. Nothing is fetched."""

import contextlib
import datetime
import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agent_hook.protocol.events import Usage
from agent_hook.protocol.usage import COUNTS, OLLAMA, extracted

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_BEDROCK_NAME = re.compile(r"(?:[a-z-]+\.){1,2}[a-z]")


def price_of(usage: Usage, model: str, when: datetime.datetime | None) -> float | None:
    """In US dollars, or None if no price is known. `model` stands in where the usage names none."""
    model = usage.model or model
    if usage.parts:
        prices = [price_of(part, model, when) for part in usage.parts]
        return None if None in prices else sum(filter(None, prices))
    if usage.provider == OLLAMA:
        return 0.0
    if (listed := _look_up(model, usage.provider)) is None:
        return None
    import genai_prices

    provider, info = listed
    # Details that contradict each other must not leave the call without a price.
    for counts in (_extracted(usage, provider), _counts(usage)):
        with contextlib.suppress(ValueError):
            used = genai_prices.Usage(**counts)
            price = info.calc_price(used, provider, genai_request_timestamp=when, price_context=usage.tier)
            return float(price.total_price)
    return None


def _counts(usage: Usage) -> dict[str, Any]:
    counts = {name: getattr(usage, name) or 0 for name in COUNTS}
    counts["input_tokens"] = max(counts["input_tokens"], counts["cache_read_tokens"] + counts["cache_write_tokens"])
    return counts


def _extracted(usage: Usage, provider: "Provider") -> dict[str, Any]:
    """The recorded counts fill in what no extractor reads, such as thinking that shows only in the total."""
    counts, found = _counts(usage), extracted(usage.details or {}, provider)
    return found | {name: max(count, found.get(name, 0)) for name, count in counts.items()}


@functools.lru_cache(maxsize=256)
def _look_up(model: str, url: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    for name, provider_id, provider_url in _readings(model, url):
        with contextlib.suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, provider_id, provider_url)
    return None


def _readings(model: str, url: str | None) -> Iterator[tuple[str, str | None, str | None]]:
    """The model's name, with a provider's id or URL or neither, from the surest reading to the least sure."""
    # Frameworks put the provider first: `openai:gpt-4o`, `groq/llama-…`.
    prefix, *rest = re.split("[:/]", model, maxsplit=1)
    bare = model.rpartition("/")[2]
    names = list(dict.fromkeys([model, *rest, bare]))
    if url:
        yield from ((name, None, url) for name in names)
    if rest:
        yield from ((name, prefix, None) for name in (*rest, bare))
    yield from ((name, "aws", None) for name in names if _BEDROCK_NAME.match(name))
    yield from ((name, None, None) for name in names)
