"""A call that an adapter saw."""

import inspect
from collections.abc import Callable
from typing import Any

from agent_hook.engine.calls import Call
from agent_hook.engine.position import current_call
from agent_hook.protocol.nesting import past_functions


class FrameworkCall(Call):
    function: Callable[..., Any] | None = None
    """The program's own function behind this node or tool, where the adapter can tell."""
    _was_claimed = False

    def stands_for(self, kind: str, name: str, function: Callable[..., Any]) -> bool:
        if kind != self.kind or self._was_claimed:
            return False
        is_same = self.function is not None and inspect.unwrap(self.function) is inspect.unwrap(function)
        # Only the first: a decorated function that then calls itself makes calls of its own.
        self._was_claimed = is_same or name == self.name or kind == "model"
        return self._was_claimed

    def begin(self) -> None:
        self._was_claimed = False
        super().begin()


def enclosing_model_call() -> Call | None:
    """The open model call that the running code is directly in. A request made inside it is that same call."""
    call = past_functions(current_call.get())
    return call if call is not None and call.kind == "model" and call.frame.ended is None else None
