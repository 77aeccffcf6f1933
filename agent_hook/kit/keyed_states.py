"""For a state that its framework lets others change only key by key."""

from collections.abc import Callable
from typing import Any

from agent_hook.capture.edits import edit
from agent_hook.errors import Refused
from agent_hook.protocol.values import ABSENT, Json, Path


def write_keys(
    state: dict[str, Any],
    path: Path,
    value: Json,
    put: Callable[[str, Any], object],
    delete: Callable[[str], object] | None = None,
) -> None:
    """Makes the edit that a run's `write_state` was given. Without `delete`, one that removes a key is refused."""
    edited = edit(state, path, value, in_place=False)
    if not isinstance(edited, dict):
        raise Refused("the state must stay an object")
    for key in state.keys() - edited.keys():
        if delete is None:
            raise Refused(f"the framework cannot remove state.{key}; set it to null")
        delete(key)
    for key, member in edited.items():
        if member is not state.get(key, ABSENT):
            put(key, member)
