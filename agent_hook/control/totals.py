"""What a run has done and spent so far, as conditions see it."""

import threading
import time

from agent_hook.control.expressions import spending_scope
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json
from agent_hook.spending import Spending


class Totals:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._started = time.monotonic()
        self._counts = dict.fromkeys(("steps", "steps_since_new_tool", "model_calls", "tool_calls"), 0)
        self._spending = Spending(time.time())
        self._tools_seen: set[str] = set()

    def count(self, kind: str, name: str) -> None:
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

    def scope(self, *, grace: bool) -> dict[str, Json]:
        elapsed = time.monotonic() - self._started
        return {**self._counts, "elapsed": elapsed, **spending_scope(self._spending, grace=grace)}
