"""Tokens and their cost, for each model."""

import datetime
import threading

from agent_hook.control.undecidable import Unknown
from agent_hook.protocol.events import Usage
from agent_hook.protocol.pricing import price_of
from agent_hook.protocol.values import Json

NO_USAGE = "a model call reported no usage; report it with agent_hook.usage()"
_CALLS_PER_PACK = 256


class ModelSpending:
    """Each call is priced once, and only when a cost is asked for. Until then it waits, packed to a few bytes."""

    def __init__(self) -> None:
        self.calls = 0
        self.calls_without_usage = 0
        self.input_tokens = 0
        self.output_tokens = 0
        self.cache_read_tokens = 0
        self.cache_write_tokens = 0
        self.has_tokens = False
        self._lock = threading.RLock()
        self._cost: float | None = 0.0
        self._waiting: list[Usage] = []
        self._packs: list[bytes] = []

    def add(self, usage: Usage) -> None:
        self.input_tokens += usage.input_tokens or 0
        self.output_tokens += usage.output_tokens or 0
        self.cache_read_tokens += usage.cache_read_tokens or 0
        self.cache_write_tokens += usage.cache_write_tokens or 0
        if not usage.tokens:
            return
        with self._lock:
            self.has_tokens = True
            self._waiting.append(usage)
            if len(self._waiting) >= _CALLS_PER_PACK:
                self._packs.append(_packed(self._waiting))
                self._waiting = []

    @property
    def calls_to_price(self) -> int:
        return 0 if self._cost is None else len(self._waiting) + _CALLS_PER_PACK * len(self._packs)

    def cost(self, model: str, when: datetime.datetime | None, leaving: int = 0) -> float | None:
        """That many calls are left for later."""
        with self._lock:
            while self.calls_to_price > leaving and self._cost is not None:
                self._waiting = self._waiting or _unpacked(self._packs.pop())
                price = price_of(self._waiting[-1], model, when)
                self._cost = None if price is None else self._cost + price
                self._waiting.pop()
            return self._cost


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
            self.models = {key: model for key, model in self.models.items() if model.calls or model.has_tokens}
        name = (usage and usage.model) or name
        model = self.models.get(name) or self.models.setdefault(name, ModelSpending())
        model.calls += is_call or unreported is not None
        if usage is None or usage.tokens is None:
            model.calls_without_usage += 1
            return
        model.calls_without_usage += is_call and None in (usage.input_tokens, usage.output_tokens)
        model.add(usage)

    @property
    def calls_without_usage(self) -> int:
        return sum(model.calls_without_usage for model in list(self.models.values()))

    @property
    def tokens(self) -> int:
        return sum(model.input_tokens + model.output_tokens for model in list(self.models.values()))

    def cost_of(self, name: str) -> float | None:
        """In US dollars, for the calls that reported usage. None when the model has no known price."""
        return self.models[name].cost(name, self._day)

    @property
    def calls_to_price(self) -> int:
        return sum(model.calls_to_price for model in list(self.models.values()))

    def price_some(self, calls: int) -> None:
        """Of each model, for whoever cannot wait for all at once."""
        for name, model in list(self.models.items()):
            model.cost(name, self._day, max(0, model.calls_to_price - calls))

    @property
    def known_cost(self) -> float:
        return sum(self.cost_of(name) or 0.0 for name in list(self.models))

    def unpriced_models(self) -> list[str]:
        return [name for name in list(self.models) if self.cost_of(name) is None]


def spending_scope(spending: Spending, *, grace: bool = False) -> dict[str, Json]:
    """`tokens` and `cost`. With `grace`, the latest call may still have its usage reported."""
    if spending.calls_without_usage > grace:
        unknown = Unknown(NO_USAGE)
        return {"tokens": unknown, "cost": unknown}
    return {"tokens": spending.tokens, "cost": lambda: total_cost(spending)}  # Prices load only if they are asked for.


def total_cost(*parts: Spending) -> float | Unknown:
    if unpriced := [model for part in parts for model in part.unpriced_models()]:
        return Unknown(f"no price is known for the model {unpriced[0]}")
    return sum(part.known_cost for part in parts)


def _packed(usages: list[Usage]) -> bytes:
    import pickle  # Few runs are this long, and none is at its start.
    import zlib

    return zlib.compress(pickle.dumps(usages), 1)


def _unpacked(pack: bytes) -> list[Usage]:
    import pickle
    import zlib

    return list(pickle.loads(zlib.decompress(pack)))
