"""What a run has done and spent so far, as conditions see it."""

import threading
import time
from typing import TYPE_CHECKING

from agent_hook.control import tally
from agent_hook.control.spending import NO_USAGE, Spending, spending_scope, total_cost
from agent_hook.control.undecidable import Unknown
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json

if TYPE_CHECKING:
    from agent_hook.control.estimates import Estimates


class Totals:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._started = time.monotonic()
        self._counts = dict.fromkeys(("steps", "steps_since_new_tool", "model_calls", "tool_calls"), 0)
        self._spending = Spending(time.time())
        self._estimates: Estimates | None = None
        self._tools_seen: set[str] = set()
        self._has_counted = False

    @property
    def model_calls(self) -> int:
        return self._counts["model_calls"]

    def count(self, kind: str, name: str) -> None:
        if not self._has_counted and kind in ("tool", "model", "step"):
            self._has_counted = True
            tally.note(tally.SAW_A_CALL)
        with self._lock:
            if kind == "tool":
                self._counts["tool_calls"] += 1
                if name not in self._tools_seen:
                    self._tools_seen.add(name)
                    self._counts["steps_since_new_tool"] = 0
            elif kind == "model":
                self._counts["model_calls"] += 1
            elif kind == "step":
                self._counts["steps"] += 1
                self._counts["steps_since_new_tool"] += 1

    def spend(self, model: str, usage: Usage | None, *, is_call: bool) -> None:
        with self._lock:
            self._spending.add(model, usage, is_call=is_call)
            if self._estimates and not is_call and self._estimates.calls > self._spending.calls_without_usage:
                self._estimates.forget_latest()

    def estimate(self, usage: Usage | None, model: str, prompt: Json, reply: Json) -> None:
        """For a call that was just counted by `spend`, and whose usage is missing or incomplete."""
        from agent_hook.control.estimates import Estimates

        with self._lock:
            self._estimates = self._estimates or Estimates()
            self._estimates.add(usage or Usage(), model, prompt, reply)

    def scope(self, *, grace: bool) -> dict[str, Json]:
        spent = spending_scope(self._spending, grace=grace)
        estimates = self._estimates
        if isinstance(spent["tokens"], Unknown) and estimates and estimates.calls >= self._spending.calls_without_usage:
            spent = {
                "tokens": Unknown(NO_USAGE, lambda: sum(part.tokens for part in self._with(estimates))),
                "cost": Unknown(NO_USAGE, lambda: total_cost(*self._with(estimates))),
            }
        return {**self._counts, "elapsed": time.monotonic() - self._started, **spent}

    def _with(self, estimates: "Estimates") -> list[Spending]:
        with self._lock:
            return [self._spending, *estimates.spending()]
