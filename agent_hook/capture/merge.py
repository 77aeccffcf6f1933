"""Carries an editor's changes over to a value that other branches may have changed meanwhile."""

from agent_hook.errors import Refused
from agent_hook.protocol.paths import format_path
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, same, untyped


def merge(base: Json, edited: Json, current: Json, path: Path) -> Json:
    """`base` and `edited` are as the editor shows values; `current` and the result are as they are captured."""
    if same(base, edited):
        return current
    if is_object(base) and is_object(edited) and is_object(current):
        merged = {
            key: merge(base.get(key, ABSENT), edited.get(key, ABSENT), current.get(key, ABSENT), (*path, key))
            for key in {**current, **edited}
        }
        return {key: value for key, value in merged.items() if value is not ABSENT}
    if not (isinstance(base, list) and isinstance(edited, list) and isinstance(current, list)):
        _require_unchanged(base, current, path)
        return edited
    if len(edited) == len(base) == len(current):
        return [merge(*items, (*path, index)) for index, items in enumerate(zip(base, edited, current, strict=True))]
    _require_unchanged(base, current[: len(base)], path)
    if len(edited) == len(base):
        return merge(base, edited, current[: len(base)], path) + current[len(base) :]
    kept = (next((current[at] for at, old in enumerate(base) if same(old, item)), item) for item in edited)
    return [*kept, *current[len(base) :]]


def _require_unchanged(base: Json, current: Json, path: Path) -> None:
    if not same(base, untyped(current)):
        raise Refused(f"{format_path(path)} changed while you were editing it; open the editor again")
