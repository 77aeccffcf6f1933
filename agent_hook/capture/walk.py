"""One bounded walk from a live object to redacted JSON.

The walk leaves a shadow: the raw members it saw, compared by identity the next time, so that only
what changed is walked again and unchanged parts of the JSON are the very same objects.

In a list of floats, four count as one member towards the limit.
"""

import math
from collections.abc import Iterable
from itertools import repeat
from operator import is_
from typing import Any

from agent_hook.capture import withheld
from agent_hook.capture.clock import Clock
from agent_hook.capture.labels import (
    could_be_secret,
    follows_secret_label,
    holds_secret,
    names_a_secret,
    read_keys,
    without_secret,
)
from agent_hook.capture.list_changes import ListChanges
from agent_hook.capture.redact import SHORTEST_SECRET_TEXT
from agent_hook.capture.scalars import (
    MAX_BYTES,
    MAX_TEXT,
    capture_bytes,
    capture_opaque,
    capture_scalar,
    capture_set,
    capture_text,
)
from agent_hook.capture.secret_marks import is_wrapped_secret, mark_of
from agent_hook.capture.shadows import Shadow
from agent_hook.capture.shapes import (
    Members,
    Reader,
    is_plain_data,
    public_attributes,
    reader_for,
    type_name,
)
from agent_hook.capture.single_pass import SinglePass
from agent_hook.protocol.identity import are_identical
from agent_hook.protocol.values import ABSENT, Json, is_object, is_whole, placeholder

MAX_DEPTH = 64
MAX_MEMBERS = 300_000
MAX_CHARACTERS = 64 * 2**20
MAX_REVISITS = 40_000
"""Of containers already seen: objects that all refer to each other are few, but the ways through them are not."""
_USUAL_DEPTH = 8
"""Below it, a revisit counts once more for each level, since shared children double the ways at each."""
MAX_CPU_SECONDS = 5.0
"""For whatever the other limits miss."""
_MEMBERS_BETWEEN_CLOCKS = 1024
_SHORT = 256
_CONVERSION_COST = 3
"""A character that must first be decoded or printed counts as this many."""
_CHECKED_WHOLE = 256
_LONG_LIST = 16
_PATIENCE = 8
"""Watching a member costs about as much as so many looks at it."""
_RECENT_RECORDS = 16
_FLOATS_PER_MEMBER = 4


def capture(value: Any) -> Json:
    return capture_text(value) if type(value) is str else (single_pass(value) or walk(value)).json


def single_pass(value: Any) -> SinglePass | None:
    """None for a value that needs a walk."""
    captured = SinglePass()
    return captured if captured.capture(value, MAX_CPU_SECONDS) else None


def walk(
    value: Any,
    previous: Shadow | None = None,
    *,
    open_instance: bool = False,
    recent: dict[int, Shadow] | None = None,
    is_frozen: bool = False,
) -> Shadow:
    """`open_instance` reads the attributes of `value` even if it would otherwise be opaque.

    `recent` remembers the last few records between walks, and keeps them alive. `is_frozen` promises that no member
    of a long list is ever changed in place.
    """
    found = _Walk({} if recent is None else recent, is_frozen).value(value, previous, open_instance)
    return found if type(found) is Shadow else Shadow(found)


def capture_named(name: str, value: Any) -> Json:
    return capture(without_secret(value) if holds_secret(name, value) else value)


class _Walk(Clock):
    def __init__(self, recent: dict[int, Shadow], is_frozen: bool) -> None:
        self._recent = recent
        self._is_frozen = is_frozen
        self._members_left = MAX_MEMBERS
        self._characters_left = MAX_CHARACTERS
        self._revisits_left = MAX_REVISITS
        self.most_seconds = MAX_CPU_SECONDS
        self._ancestors: set[int] = set()
        self._seen: set[int] = set()
        self._opaque: dict[int, Json] = {}

    def _watch_clock(self) -> None:
        if self.is_late():
            self._members_left = 0

    def _can_afford(self, characters: int) -> bool:
        self._characters_left -= characters
        if characters <= _SHORT:
            return True
        if characters > 16 * _SHORT:
            self._watch_clock()
        return self._characters_left >= 0

    def _charge(self, characters: int) -> None:
        """For text whose length was not known before it was made."""
        if characters > _SHORT and not self._can_afford(characters * _CONVERSION_COST):
            self._members_left = 0

    def value(self, value: Any, previous: Shadow | None, open_instance: bool = False) -> Shadow | Json:
        """A `Shadow` for anything that can change; bare JSON for what cannot."""
        cls = type(value)
        try:
            if cls is dict or cls is list:
                return self._container(value, None, previous)
            if cls is str:
                if len(value) <= MAX_TEXT and not self._can_afford(len(value)):
                    return Shadow(placeholder("cut", "str", size=len(value)))
                return capture_text(value)
            if cls is bytes or cls is bytearray:
                if len(value) <= MAX_BYTES and not self._can_afford(len(value) * _CONVERSION_COST):
                    return Shadow(placeholder("cut", "bytes", size=len(value)))
                return capture_bytes(value) if cls is bytes else Shadow(capture_bytes(value))
            scalar = capture_scalar(value)
            if scalar is not ABSENT:
                if isinstance(text := scalar.get("value") if type(scalar) is dict else scalar, str):
                    self._charge(len(text))
                return scalar
            read = reader_for(cls)  # type: ignore[arg-type]
            if read is None and id(value) not in self._opaque and (open_instance or is_plain_data(value)):
                read = public_attributes
            return self._unopened(value) if read is None else self._record(value, read, previous)
        except Exception:  # A value that misbehaves, or that another thread is changing, costs only itself.
            return Shadow(placeholder("opaque", type_name(cls)))

    def _record(self, value: Any, read: Reader, previous: Shadow | None) -> Shadow:
        """A new message is a result, then part of the state, then part of the next prompt. It is walked once."""
        recent = self._recent.get(id(value))
        if recent is not None and recent.source is value and recent.unchanged():
            self._members_left -= recent.size - 1
            return recent
        shadow = self._container(value, read, previous)
        hidden = withheld.note_hidden(value, shadow.json) if is_object(shadow.json) else {}
        if shadow.source is not None and shadow.keys is not None and self._hides_a_resource(value, hidden):
            shadow.source, shadow.items = None, ()
        if shadow.source is not None and shadow.size < _CHECKED_WHOLE:
            if len(self._recent) >= _RECENT_RECORDS:
                self._recent.clear()
            self._recent[id(value)] = shadow
        return shadow

    def _hides_a_resource(self, record: Any, hidden: dict[str, Any]) -> bool:
        """Such as a private file or lock, which would stay open for as long as we kept the record."""
        if hasattr(type(record), "__del__"):
            return True
        return bool(hidden) and self._container(list(hidden.values()), None, None).source is None

    def _unopened(self, value: Any) -> Shadow:
        if id(value) not in self._opaque:
            self._opaque[id(value)] = capture_opaque(value)
            self._watch_clock()  # An array is digested whole.
        found = self._opaque[id(value)]
        self._charge(len(found.get("text", "")) if type(found) is dict else 0)
        return Shadow(found)

    def _container(self, value: Any, read: Reader | None, previous: Shadow | None) -> Shadow:
        if id(value) in self._ancestors:
            self._revisits_left -= 1
            return Shadow(placeholder("cycle", type_name(type(value))))
        if previous and previous.patience > 1 and previous.source is value and previous.unchanged():
            previous.patience -= 1
            self._members_left -= previous.size - 1
            return previous
        members: Members = value if read is None else read(value)
        if read is None and not members:
            empty = Shadow(type(value)())
            empty.source, empty.keys = value, () if type(value) is dict else None
            return empty
        is_revisit = id(value) in self._seen and len(members) > 0
        self._revisits_left -= is_revisit and max(1, len(self._ancestors) - _USUAL_DEPTH)
        if len(self._ancestors) >= MAX_DEPTH or self._members_left <= 0 or (is_revisit and self._revisits_left < 0):
            return Shadow(placeholder("cut", type_name(type(value)), size=len(members)))
        self._seen.add(id(value))
        self._ancestors.add(id(value))
        try:
            return self._members(value, read, members, previous)
        finally:
            self._ancestors.discard(id(value))

    def _members(self, value: Any, read: Reader | None, members: Members, previous: Shadow | None) -> Shadow:
        budget, shadow = self._members_left, Shadow(None)
        keys = names = None
        if isinstance(members, dict):
            members = members.copy()
            keys, items = tuple(members), tuple(members.values())
            shadow.labels = names, hidden = read_keys(keys[:budget])
            has_same_keys = previous is not None and previous.labels is not None and previous.labels[0] is names
            if ("value" in members or "Value" in members) and names_a_secret(members):
                hidden = hidden | {"value", "Value"}
            if not has_same_keys and (characters := sum(map(len, names))) > _SHORT * len(names):
                self._charge(characters)
        else:
            items, has_same_keys = tuple(members), previous is not None and previous.keys is None
            if len(items) >= _LONG_LIST and (scalars := self._scalars(value, read, items, previous)):
                return scalars
        earlier = previous.nested if previous else {}
        by_identity: dict[int, Shadow] | None = None
        secrets: dict[Any, int] = {}
        captured: list[Json] = []
        positions: Iterable[int] = range(len(items))
        changes = None
        is_set = issubclass(type(value), (set, frozenset))
        if previous and len(items) >= _LONG_LIST and not is_set and _is_continued(previous, shadow):
            stale = self._stale(previous, items, shadow)
            changes = shadow.changes
            if stale == [] and has_same_keys and previous.source is value and len(items) == len(previous.items):
                self._members_left -= previous.size - 1
                previous.changes = changes
                return previous
            if stale is not None:
                positions, captured = self._take_over(previous, items, stale, shadow)
        nested, stable = shadow.nested, True
        json: Json
        for position in positions:
            if self._members_left <= 0:
                del captured[position:]
                break
            item, slot = items[position], position if names is None else names[position]
            cls, child = type(item), None
            self._members_left -= 1
            if not self._members_left % _MEMBERS_BETWEEN_CLOCKS:
                self._watch_clock()
            is_secret = slot in hidden if names else cls in (str, bytes) and follows_secret_label(items, position)
            if is_secret and could_be_secret(item, slot):
                json, secrets[slot] = capture(without_secret(item)), mark_of(item)
                stable = stable and cls in (str, bytes)
            elif item is None or cls is bool or (cls is str and len(item) < SHORTEST_SECRET_TEXT and item.isascii()):
                json = item
            else:
                known = earlier.get(slot)
                if names is None and earlier and (known is None or known.source is not item):
                    if by_identity is None:  # It may have moved, unless `changes` has seen all else stay.
                        moved = earlier.values() if not captured or changes is None else ()
                        by_identity = {id(each.source): each for each in moved}
                    known = by_identity.get(id(item), known)
                json = None
                if known and known.size < _CHECKED_WHOLE:
                    json = (known.unchanged() and known) if known.source is item else known.of_copy(item)
                if json:
                    self._members_left -= json.size - 1
                else:
                    json = self.value(item, known)
                if type(json) is Shadow:
                    nested[slot] = child = json
                    json, stable = child.json, stable and child.source is not None
                    if child.source is None and is_wrapped_secret(item):
                        secrets[slot] = mark_of(item)
                elif json is not item and not is_whole(json):
                    secrets[slot] = mark_of(item)
            captured[position : position + 1] = (json,)
            if changes is not None:
                is_small = child is None or child.size < _CHECKED_WHOLE
                watched = None if self._is_frozen else child
                changes.enrol(position, item, watched, is_watched=is_small and slot not in secrets)

        if previous and previous.source is value and stable and has_same_keys and _has_same(previous, items, captured):
            return previous
        if len(captured) < len(items):
            stable, shadow.changes, shadow.labels = False, None, None
            names = None if names is None else (*names[: len(captured)], "…")
            captured.append(placeholder("cut", "members", size=len(items) - len(captured)))
        shadow.json = captured if names is None else dict(zip(names, captured, strict=True))
        if is_set:
            shadow.json = capture_set(captured)
        shadow.size, shadow.secrets = budget - self._members_left + 1, secrets or None
        if stable:
            shadow.source, shadow.read, shadow.keys, shadow.items = value, read, keys, items
        return shadow

    def _scalars(self, value: Any, read: Reader | None, items: Any, previous: Shadow | None) -> Shadow | None:
        """A long run of numbers or strings is checked in passes of C. An embedding counts as fewer members too."""
        is_vector = read is None and type(items[0]) is float
        cost = len(items) // _FLOATS_PER_MEMBER if is_vector else len(items)
        if cost > self._members_left or not (is_vector or type(value) in (set, frozenset)):
            return None
        if previous and previous.source is value and not previous.nested and are_identical(previous.items, items):
            self._members_left -= previous.size - 1
            return previous
        kinds = set(map(type, items))
        if is_vector and kinds == {float} and math.isfinite(sum(items)):
            shadow = Shadow(list(items), cost + 1)
        elif kinds <= {str, int} and (once := single_pass(list(items))) and not once.characters:
            shadow = Shadow(capture_set(once.json), cost + 1)
        else:
            return None
        self._members_left -= cost
        shadow.source, shadow.read, shadow.items = value, read, items
        return shadow

    def _stale(self, previous: Shadow, items: tuple[Any, ...], shadow: Shadow) -> list[int] | None:
        """The positions that have changed, or None to walk them all. The watch on the members moves to `shadow`."""
        changes, previous.changes = previous.changes, None
        stale = None if changes is None or previous.size > self._members_left else changes.stale(items)
        if stale is not None and len(stale) <= len(items) // 2 + _LONG_LIST:
            shadow.changes = changes
            return stale
        # A window that slides, or a list that is rebuilt from copies, would only be enrolled again each time.
        middle = len(items) // 2
        known = previous.nested.get(shadow.labels[0][middle % len(shadow.labels[0])] if shadow.labels else middle)
        if known is None or known.source is items[middle]:
            shadow.patience = max(0, previous.patience - 1)
            shadow.changes = ListChanges() if stale is None and not shadow.patience else None
        elif previous.items and not any(map(is_, previous.items, repeat(items[middle]))):
            shadow.patience = _PATIENCE
        return None

    def _take_over(
        self, previous: Shadow, items: tuple[Any, ...], stale: list[int], shadow: Shadow
    ) -> tuple[Iterable[int], list[Json]]:
        """Starts from the container as it last was. Returns the positions left to walk, and the JSON so far."""
        # A string may have become a flag's value, or ceased to be one.
        after = (each + 1 for each in stale if each + 1 < len(items) and type(items[each + 1]) in (str, bytes))
        stale, length = sorted({*stale, *after}), len(previous.json)
        shadow.nested, slots = previous.nested.copy(), previous.labels[0] if previous.labels else range(length)
        self._members_left -= previous.size - 1
        for position in (*(each for each in stale if each < length), *range(len(items), length)):
            gone = shadow.nested.pop(slots[position], None)
            self._members_left += gone.size if gone else 1
        return stale, (list(previous.json.values()) if previous.labels else previous.json)[: len(items)]


def _has_same(previous: Shadow, items: tuple[Any, ...], captured: list[Json]) -> bool:
    """For a few members that were too large to check at a glance. Later steps can then skip them by identity."""
    if len(items) >= _LONG_LIST or not are_identical(previous.items, items):
        return False
    return are_identical(list(previous.json.values()) if previous.labels else previous.json, captured)


def _is_continued(previous: Shadow, shadow: Shadow) -> bool:
    """Whether the two are lists, or dicts in which a position has kept its key and what that says of its member."""
    if previous.labels is None or shadow.labels is None:
        return shadow.labels is None and type(previous.json) is list
    (old, was_hidden), (new, hidden) = previous.labels, shadow.labels
    has_value = "value" in previous.json or "Value" in previous.json  # Another member decides whether it is a secret.
    return not has_value and was_hidden == hidden and (old is new or old[: len(new)] == new[: len(old)])
