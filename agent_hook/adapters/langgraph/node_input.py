"""The input that a running node holds. It may change that in place, and it does not see later edits of the state."""

import contextlib
from collections.abc import Callable
from typing import Any

from agent_hook.capture.copying import copied
from agent_hook.capture.walk import capture
from agent_hook.protocol.values import same
from agent_hook.shield import shielded


class NodeInput:
    def __init__(self, value: Any, *, may_start_over: bool) -> None:
        self.value = value
        self.edited_keys: set[str] = set()
        """Of the state, since the node read it."""
        self._as_given = None
        with contextlib.suppress(Exception):  # A value of any shape.
            self._as_given = copied(value) if may_start_over else None

    @shielded
    def start_over(self, read_state: Callable[[], Any]) -> None:
        """A resume reads the checkpoint, so a node never meets what it did to its input at an earlier attempt."""
        if self._as_given is not None and not same(capture(self.value), capture(self._as_given)):
            self.value = copied(self._as_given)
        if self.edited_keys:
            earlier, self.value = self.value, read_state()
            if isinstance(earlier, dict):
                self.value |= {key: earlier[key] for key in earlier.keys() - self.edited_keys}
            for key in getattr(earlier, "__dict__", {}).keys() - self.edited_keys:
                vars(self.value)[key] = vars(earlier)[key]
            self.edited_keys.clear()
            self._as_given = self._as_given and copied(self.value)
