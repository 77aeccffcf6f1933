"""Tells what is missing from a captured value apart from what was cut off when it was captured."""

from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_object, is_placeholder, tag_of

_REST = "…"
"""The key under which a mapping's capture counts the members that it left out."""


def lacks_members(container: Json) -> bool:
    if tag_of(container) == "typed":  # A set is sorted after it was cut, so the mark can be anywhere.
        return isinstance(container["value"], list) and any(map(_marks_the_rest, container["value"]))
    if isinstance(container, list):
        return bool(container) and _marks_the_rest(container[-1])
    return is_object(container) and _marks_the_rest(container.get(_REST))


def _marks_the_rest(member: Json) -> bool:
    return tag_of(member) == "cut" and member["type"] == "members"


def hides(container: Json, key: object) -> bool:
    """Whether this key, index or slice may reach members that were cut off."""
    if not lacks_members(container):
        return False
    if not isinstance(container, list):
        return str(key) not in container
    kept = len(container) - 1
    if isinstance(key, slice):
        return key.stop is None or not 0 <= key.stop <= kept or (key.start or 0) < 0 or (key.step or 1) < 0
    return isinstance(key, int) and not 0 <= key < kept


def follow(value: Json, path: Path) -> tuple[int, Json]:
    """How many parts of `path` lead to something that was captured, and the value that they lead to."""
    for depth, key in enumerate(path):
        child = ABSENT if hides(value, key) else lookup(value, (key,))
        if child is ABSENT:
            return depth, value
        value = child
    return len(path), value


def may_hold(value: Json, key: str | int) -> bool:
    """Whether the live value may have this member, though its capture has not."""
    return is_placeholder(value) or hides(value, key)


def has_cut(value: Json, uncut: Json = ABSENT) -> bool:
    """Whether any part was cut. Parts that are shared with `uncut`, an earlier value without a cut, are skipped."""
    if value is uncut:
        return False
    if tag := tag_of(value):
        return tag in ("cut", "lost") or (tag == "typed" and has_cut(value["value"]))
    return any(has_cut(child, lookup(uncut, (key,))) for key, child in children(value) if type(child) in (dict, list))
