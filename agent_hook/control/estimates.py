"""Guesses the tokens that model calls did not report, from the size of their text. Only `then abort` uses them."""

import time
from dataclasses import dataclass

from agent_hook.control.spending import Spending
from agent_hook.protocol.conversation import estimate_tokens
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json

_MOST_CALLS_KEPT = 32


@dataclass
class _UnreportedCall:
    reported: Usage
    model: str
    prompt: Json
    reply: Json
    sizes: tuple[int, int] | None = None

    def measure(self) -> tuple[int, int]:
        if self.sizes is None:
            # A stream's result also holds its chunks, which are mostly envelope.
            is_stream = isinstance(self.reply, dict) and self.reply.keys() == {"text", "chunks"}
            self.sizes = estimate_tokens(self.prompt), estimate_tokens(self.reply["text"] if is_stream else self.reply)
        return self.sizes

    def add_to(self, spending: Spending) -> None:
        read, written = self.measure()
        missing = Usage(
            input_tokens=read if self.reported.input_tokens is None else 0,
            output_tokens=written if self.reported.output_tokens is None else 0,
        )
        spending.add(self.reported.model or self.model, missing)


class Estimates:
    """Measuring a prompt takes time, so a call is measured only when a condition asks."""

    def __init__(self) -> None:
        self.calls = 0
        self._recent: list[_UnreportedCall] = []
        self._earlier = Spending(time.time())

    def add(self, reported: Usage, model: str, prompt: Json, reply: Json) -> None:
        if len(self._recent) >= _MOST_CALLS_KEPT:
            # Their texts cannot be kept for ever. Those that nobody asked about count as the one in the middle.
            batch, self._recent = self._recent, []
            typical = batch[len(batch) // 2].measure()
            for call in batch:
                call.sizes = call.sizes or typical
                call.add_to(self._earlier)
        self.calls += 1
        self._recent.append(_UnreportedCall(reported, model, prompt, reply))

    def forget_latest(self) -> None:
        """Its real usage has been reported after all."""
        if self._recent:
            self.calls -= 1
            self._recent.pop()

    def spending(self) -> list[Spending]:
        recent = Spending(time.time())
        for call in self._recent:
            call.add_to(recent)
        return [self._earlier, recent]
