"""The input that a running node holds, which it may change in place, and which goes stale when the state is edited."""

import contextlib
from typing import Any

from agent_hook.capture.copying import copied
from agent_hook.capture.walk import capture
from agent_hook.protocol.values import ABSENT, same
from agent_hook.shield import shielded


class NodeInput:
    def __init__(self, value: Any, *, may_start_over: bool) -> None:
        self.value = value
        self._as_given = None
        with contextlib.suppress(Exception):  # A value of any shape.
            self._as_given = copied(value) if may_start_over else None
        self._stale: dict[str, Any] = {}
        self._edited: dict[str, Any] = {}

    @shielded
    def start_over(self) -> None:
        """A resume reads the checkpoint, so a node never meets what it did to its input at an earlier attempt."""
        if self._as_given is not None and not same(capture(self.value), capture(self._as_given)):
            self.value = copied(self._as_given)

    def take_edit(self, changed: dict[str, Any]) -> None:
        members = _members(self.value)
        for key in changed.keys() & members.keys():
            self._stale.setdefault(key, members[key])
            members[key] = self._edited[key] = changed[key]
            _members(self._as_given)[key] = copied(changed[key])

    def without_stale_values(self, update: Any) -> Any:
        """A node that only hands a value back, as in `{**state, …}`, must not undo an edit made meanwhile."""
        if not self._stale or type(update) is not dict:
            return update
        return update | {key: self._edited[key] for key, old in self._stale.items() if update.get(key, ABSENT) is old}


def _members(state: Any) -> dict[str, Any]:
    return state if isinstance(state, dict) else getattr(state, "__dict__", {})
