"""Tokens and their cost, for each model. Prices are `genai-prices`' bundled list prices; none is ever fetched."""

import datetime
import functools
from dataclasses import dataclass, field

from agent_hook.protocol.events import Usage

# Prices change only at prompt sizes that are multiples of this, so the calls between two can be priced together.
_TIER_TOKENS = 8000


@dataclass
class ModelSpending:
    calls: int = 0
    calls_without_usage: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    tiers: dict[int, list[int]] = field(default_factory=dict)
    """For each: its calls, and their input, output, cache-read and cache-write tokens."""


class Spending:
    def __init__(self, when: float | None = None) -> None:
        """`when` picks the prices of that day."""
        self.models: dict[str, ModelSpending] = {}
        self._day = (
            datetime.datetime.fromtimestamp(when // 3600 * 3600, datetime.UTC) if when and 0 < when < 2**33 else None
        )

    def add(self, name: str, usage: Usage | None, *, is_call: bool = True) -> None:
        """What is not itself a call was reported by hand, for an earlier call that had no usage."""
        unreported = None if is_call else next((m for m in self.models.values() if m.calls_without_usage), None)
        if unreported is not None:
            unreported.calls, unreported.calls_without_usage = unreported.calls - 1, unreported.calls_without_usage - 1
            name = next(key for key, model in self.models.items() if model is unreported)
            self.models = {key: model for key, model in self.models.items() if model.calls or model.tiers}
        model = self.models.setdefault((usage and usage.model) or name, ModelSpending())
        model.calls += is_call or unreported is not None
        if usage is None or usage.tokens is None:
            model.calls_without_usage += 1
            return
        model.calls_without_usage += is_call and None in (usage.input_tokens, usage.output_tokens)
        counts = [1, usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens]
        model.input_tokens += usage.input_tokens or 0
        model.output_tokens += usage.output_tokens or 0
        if usage.tokens:
            tier = model.tiers.setdefault(((usage.input_tokens or 0) - 1) // _TIER_TOKENS, [0] * len(counts))
            tier[:] = [total + (count or 0) for total, count in zip(tier, counts, strict=True)]

    @property
    def calls_without_usage(self) -> int:
        return sum(model.calls_without_usage for model in list(self.models.values()))

    @property
    def tokens(self) -> int:
        return sum(model.input_tokens + model.output_tokens for model in list(self.models.values()))

    def cost_of(self, name: str) -> float | None:
        """In US dollars, for the calls that reported usage. None when the model has no known price."""
        total = 0.0
        for calls, *tokens in list(self.models[name].tiers.values()):
            price = _price(name, self._day, *(round(count / calls) for count in tokens))
            if price is None:
                return None
            total += price * calls
        return total

    @property
    def known_cost(self) -> float:
        return sum(self.cost_of(name) or 0.0 for name in list(self.models))

    def unpriced_models(self) -> list[str]:
        return [name for name in list(self.models) if self.cost_of(name) is None]


@functools.lru_cache(maxsize=1024)
def _price(
    model: str, day: datetime.datetime | None, read: int, written: int, cached: int, stored: int
) -> float | None:
    import genai_prices

    cache = {"cache_read_tokens": cached or None, "cache_write_tokens": stored or None}
    usage = genai_prices.Usage(input_tokens=max(read, cached + stored), output_tokens=written, **cache)
    # Frameworks put the provider first: `openai:gpt-4o`, `anthropic/claude-…`.
    for name in dict.fromkeys([model, model.partition(":")[2], model.rpartition("/")[2]]):
        try:
            return float(genai_prices.calc_price(usage, name, genai_request_timestamp=day).total_price)
        except (LookupError, ValueError):
            continue
    return None
