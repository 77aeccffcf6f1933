"""One bounded walk from a live object to redacted JSON.

The walk leaves a shadow: the raw members it saw, compared by identity the next time, so that only
what changed is walked again and unchanged parts of the JSON are the very same objects.
"""

import functools
import time
from collections.abc import Iterable
from operator import is_
from typing import Any

from agent_hook.capture.redact import is_secret_name, labels_a_secret
from agent_hook.capture.scalars import (
    MAX_BYTES,
    MAX_TEXT,
    capture_bytes,
    capture_opaque,
    capture_scalar,
    capture_text,
    key_text,
)
from agent_hook.capture.secret_marks import is_wrapped_secret, mark_of
from agent_hook.capture.shapes import Members, Reader, is_plain_data, public_attributes, reader_for, type_name
from agent_hook.protocol.values import ABSENT, REDACTED, Json, is_whole, placeholder, typed

MAX_DEPTH = 64
MAX_MEMBERS = 300_000
MAX_CHARACTERS = 64 * 2**20
MAX_REVISITS = 40_000
"""Of containers already seen: objects that all refer to each other are few, but the ways through them are not."""
MAX_CPU_SECONDS = 5.0
"""For whatever the other limits miss."""
_MEMBERS_BETWEEN_CLOCKS = 1024
_SHORT = 256
_CONVERSION_COST = 3
"""A character that must first be decoded or printed counts as this many."""
_CHECKED_WHOLE = 256
_SCHEMA_KEYS = frozenset({"type", "anyOf", "$ref"})


class Shadow:
    __slots__ = ("items", "json", "keys", "nested", "read", "secrets", "size", "source")

    def __init__(self, json: Json, size: int = 1) -> None:
        self.json = json
        self.size = size
        self.source: Any = None
        """None when the value holds something opaque: keeping that alive would delay its finalizer."""
        self.read: Reader | None = None
        self.keys: tuple[Any, ...] | None = None
        self.items: tuple[Any, ...] = ()
        self.nested: dict[Any, Shadow] = {}
        self.secrets: dict[Any, int] | None = None
        """A mark for each member that was redacted."""

    def unchanged(self) -> bool:
        live = self.source if self.read is None else self.read(self.source)
        if len(live) != len(self.items):
            return False
        if self.keys is None:
            if not all(map(is_, live, self.items)):
                return False
        elif not (all(map(is_, live.values(), self.items)) and all(map(is_, live, self.keys))):  # type: ignore[union-attr]
            return False
        return not self.nested or all(map(Shadow.unchanged, self.nested.values()))


def capture(value: Any) -> Json:
    return walk(value).json


def walk(value: Any, previous: Shadow | None = None, *, open_instance: bool = False) -> Shadow:
    """`open_instance` reads the attributes of `value` even if it would otherwise be opaque."""
    found = _Walk().value(value, previous, open_instance)
    return found if type(found) is Shadow else Shadow(found)


def capture_named(name: str, value: Any) -> Json:
    return REDACTED if is_secret_name(name) and _could_be_secret(value) else capture(value)


def key_names(keys: Iterable[Any]) -> list[str]:
    """The JSON keys for a dict's keys, kept distinct."""
    names: dict[str, None] = {}
    for position, key in enumerate(keys):
        name = _short_key_text(key) if type(key) is str and len(key) < 64 else key_text(key)
        names[f"{name} #{position}" if name in names else name] = None
    return list(names)


_short_key_text = functools.lru_cache(maxsize=4096)(key_text)


def _could_be_secret(value: Any) -> bool:
    if value is None or type(value) is bool or (type(value) is str and not value):
        return False
    return not (type(value) is dict and _SCHEMA_KEYS & value.keys() and "value" not in value)


def _follows_secret_label(items: tuple[Any, ...], position: int) -> bool:
    """A header as a pair, or a flag's value in a command line."""
    label = items[position - 1] if position else None
    is_flag = type(label) is str and label.startswith("--")
    return (is_flag or len(items) == 2) and labels_a_secret(label)


def _names_a_secret(members: Any) -> bool:
    """`{"name": "Authorization", "value": …}`."""
    name = members.get("name") or members.get("key")
    return type(name) is str and len(name) < 64 and is_secret_name(name)


class _Walk:
    def __init__(self) -> None:
        self._members_left = MAX_MEMBERS
        self._characters_left = MAX_CHARACTERS
        self._revisits_left = MAX_REVISITS
        self._deadline = 0.0
        self._ancestors: set[int] = set()
        self._seen: set[int] = set()
        self._opaque: dict[int, Json] = {}

    def _watch_clock(self) -> None:
        now = time.thread_time()
        self._deadline = self._deadline or now + MAX_CPU_SECONDS
        if now > self._deadline:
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
            return self._unopened(value) if read is None else self._container(value, read, previous)
        except Exception:  # A value that misbehaves, or that another thread is changing, costs only itself.
            return Shadow(placeholder("opaque", type_name(cls)))

    def _unopened(self, value: Any) -> Shadow:
        if id(value) not in self._opaque:
            self._opaque[id(value)] = capture_opaque(value)
        found = self._opaque[id(value)]
        self._charge(len(found.get("text", "")) if type(found) is dict else 0)
        return Shadow(found)

    def _container(self, value: Any, read: Reader | None, previous: Shadow | None) -> Shadow:
        if id(value) in self._ancestors:
            self._revisits_left -= 1
            return Shadow(placeholder("cycle", type_name(type(value))))
        members: Members = value if read is None else read(value)
        is_revisit = id(value) in self._seen and len(members) > 0
        self._revisits_left -= is_revisit
        if len(self._ancestors) >= MAX_DEPTH or self._members_left <= 0 or (is_revisit and self._revisits_left < 0):
            return Shadow(placeholder("cut", type_name(type(value)), size=len(members)))
        self._seen.add(id(value))
        self._ancestors.add(id(value))
        try:
            return self._members(value, read, members, previous)
        finally:
            self._ancestors.discard(id(value))

    def _members(self, value: Any, read: Reader | None, members: Members, previous: Shadow | None) -> Shadow:
        budget = self._members_left
        keys = names = None
        if isinstance(members, dict):
            members = members.copy()
            keys, items = tuple(members), tuple(members.values())
            names = key_names(keys[:budget])
            if (characters := sum(map(len, names))) > _SHORT * len(names):
                self._charge(characters)
        else:
            items = tuple(members)
        earlier = previous.nested if previous else {}
        by_identity: dict[int, Shadow] | None = None
        nested: dict[Any, Shadow] = {}
        secrets: dict[Any, int] = {}
        captured: list[Json] = []
        stable = True
        for position, item in enumerate(items):
            if self._members_left <= 0:
                break
            self._members_left -= 1
            if not self._members_left % _MEMBERS_BETWEEN_CLOCKS:
                self._watch_clock()
            slot = position if names is None else names[position]
            if names is None:
                is_secret = type(item) in (str, bytes) and _follows_secret_label(items, position)
            else:
                is_secret = is_secret_name(slot) or (slot == "value" and _names_a_secret(members))
            if is_secret and _could_be_secret(item):
                captured.append(REDACTED)
                secrets[slot] = mark_of(item)
                stable = stable and type(item) in (str, bytes)
                continue
            known = earlier.get(slot)
            if names is None and earlier and (known is None or known.source is not item):
                if by_identity is None:
                    by_identity = {id(shadow.source): shadow for shadow in earlier.values()}
                known = by_identity.get(id(item), known)
            if (
                known
                and item is not None
                and known.source is item
                and known.size < _CHECKED_WHOLE
                and known.unchanged()
            ):
                self._members_left -= known.size
                child = known
            else:
                child = self.value(item, known)
                if type(child) is not Shadow:
                    captured.append(child)
                    if child is not item and not is_whole(child):
                        secrets[slot] = mark_of(item)
                    continue
                if child.source is None and is_wrapped_secret(item):
                    secrets[slot] = mark_of(item)
                stable = stable and child.source is not None
            nested[slot] = child
            captured.append(child.json)

        if len(captured) < len(items):
            stable = False
            if names is not None:
                names[len(captured) :] = ["…"]
            captured.append(placeholder("cut", "members", size=len(items) - len(captured)))
        json = captured if names is None else dict(zip(names, captured, strict=True))
        if issubclass(type(value), set | frozenset):
            json = typed("set", sorted(captured, key=str))
        shadow = Shadow(json, budget - self._members_left)
        shadow.nested, shadow.secrets = nested, secrets or None
        if stable:
            shadow.source, shadow.read, shadow.keys, shadow.items = value, read, keys, items
        return shadow
