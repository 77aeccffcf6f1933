"""Makes objects the same, or distinct, where a recorded call left them so. `side_effects.py` says what a place is."""

import copy
from collections.abc import MutableMapping, MutableSequence
from typing import Any

from agent_hook.capture.labels import key_names
from agent_hook.capture.shapes import members_of, stored_attributes
from agent_hook.capture.walk import capture
from agent_hook.engine import states
from agent_hook.engine.calls import SideEffects
from agent_hook.engine.side_effects import object_at
from agent_hook.protocol.values import ABSENT, Json, Path, same


def detach_replaced(described: Json, footprint: SideEffects) -> None:
    """Changes are made in place, and must not reach an object that the call only took out of the state."""
    if "replaced" not in described or footprint.before is None:
        return
    roots = _states(footprint)
    for place in map(tuple, described["replaced"]):
        old = object_at(footprint.before, place)
        if old is not None and _get(roots, place) is old:  # Otherwise the program has replaced it itself.
            _put(roots, place, copy.copy(old))


def share(described: Json, footprint: SideEffects, result: Any) -> Any:
    """Returns the result, which may now be an object that the program already has."""
    if "shared" not in described:
        return result
    roots = _states(footprint) | {"args": footprint.call.args, "result": result}
    for place, origin in described["shared"]:
        twin, original = _get(roots, place), _get(roots, origin)
        if twin is not ABSENT and type(twin) is type(original) and same(capture(twin), capture(original)):
            _put(roots, place, original)
    return roots["result"]


def _states(footprint: SideEffects) -> dict[Any, Any]:
    return {depth: states.live_state(run) for depth, run in enumerate(footprint.runs) if run.replays_state}


def _member(holder: Any, part: str | int) -> tuple[Any, Any]:
    """The live key that was captured as `part`, and what it holds."""
    members = members_of(holder)
    if not isinstance(members, dict):
        return part, members[part] if isinstance(part, int) and 0 <= part < len(members) else ABSENT
    key = part if part in members else dict(zip(key_names(members), members, strict=True)).get(str(part), ABSENT)
    return key, members.get(key, ABSENT)


def _get(holder: Any, place: Path) -> Any:
    for part in place:
        holder = _member(holder, part)[1]
    return holder


def _put(holder: Any, place: Path, value: Any) -> Any:
    """Returns the holder, or the tuple that must take its place."""
    key, old = _member(holder, place[0])
    new = _put(old, place[1:], value) if place[1:] else value
    if new is old:
        return holder
    if isinstance(holder, tuple):
        at = holder._fields.index(key) if hasattr(holder, "_fields") else key
        return tuple.__new__(type(holder), (*holder[:at], new, *holder[at + 1 :]))
    if isinstance(holder, MutableMapping | MutableSequence):
        holder[key] = new
    elif key in stored_attributes(holder):
        object.__setattr__(holder, key, new)
    return holder
