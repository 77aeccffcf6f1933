"""Captures an ordinary value in one tight pass, and then searches all its short strings for credentials at once.

It gives exactly what `walk.py` would, or gives up: at anything opaque, a cycle, a credential among the short strings,
or a size anywhere near the walk's limits. It leaves no shadows, so it suits a value that is seen once.
"""

import gc
from typing import Any

from agent_hook.capture import withheld
from agent_hook.capture.clock import Clock
from agent_hook.capture.labels import LONGEST_LABEL, could_be_secret, key_names, read_keys
from agent_hook.capture.redact import is_secret_name, redact, suspects_among
from agent_hook.capture.scalars import LONG_TEXT, capture_set, capture_text, scalar_capturer
from agent_hook.capture.shapes import IMMUTABLE_TYPES, is_plain_data, public_attributes, reader_for
from agent_hook.protocol.deltas import are_identical
from agent_hook.protocol.values import TAG, Json

DEEPEST = 16
_MOST_MEMBERS = 150_000
_MOST_CHARACTERS = 8 * 2**20
_MOST_REVISITS = 4000
_LARGE = 1024
_LARGEST_INT = 2**63 - 1
_SMALLEST_INT = -_LARGEST_INT


class _Unusual(Exception):
    pass


class SinglePass(Clock):
    json: Json
    size = 1
    characters = 0
    """Of its long strings."""
    is_plain = True
    """Whether the JSON alone can stand for the value, so that there are no types to describe."""
    _held: list[Any] | None = None
    _has_subclassed_scalar = False
    _secret_names_left = 16

    parts: list[Any]
    """The containers and records in the value, itself first."""

    def capture(self, value: Any, most_seconds: float) -> bool:
        """Returns False if the value needs a walk."""
        self.most_seconds, self.parts = most_seconds, []
        self._texts: list[str] = []
        self._keys: set[str] = set()
        self._dicts: list[dict[str, Json]] = []
        try:
            cls = type(value)
            self.json = self._filled(value, value.copy(), 1) if cls is dict or cls is list else self._other(value, 0)
            if len(self.parts) > _MOST_REVISITS and len(self.parts) - len(set(map(id, self.parts))) > _MOST_REVISITS:
                return False
            keys = self._keys
            if TAG in keys or (self.size > 8 and keys and max(map(len, keys)) >= LONG_TEXT):
                return False
            self._texts += keys
            suspects = suspects_among(self._texts)
            return not (suspects and any(map(self._needs_redacting, suspects)))
        except Exception:  # The walk knows what to make of a value that misbehaves.
            return False

    def _filled(self, source: Any, copy: Any, depth: int) -> Json:
        """Replaces the members of a shallow copy with their captured forms."""
        self.size = size = self.size + len(copy)
        if depth > DEEPEST or (size > _LARGE and (size > _MOST_MEMBERS or (len(copy) > _LARGE and self.is_late()))):
            raise _Unusual
        self.parts.append(source)
        texts, is_dict = self._texts, type(copy) is dict
        usual_slot, has_odd_key = str if is_dict else int, False
        for slot, member in copy.items() if is_dict else enumerate(copy):
            if type(slot) is not usual_slot:
                has_odd_key = True
            cls = type(member)
            if cls is str:
                if len(member) < LONG_TEXT:
                    texts.append(member)
                else:
                    copy[slot] = self._long_text(member)
            elif cls is float:
                if member - member:  # Only NaN and the infinities.
                    copy[slot] = self._other(member, depth)
            elif cls is dict or cls is list:
                copy[slot] = self._filled(member, member.copy(), depth + 1)
            elif not (cls is bool or member is None or (cls is int and _SMALLEST_INT <= member <= _LARGEST_INT)):
                copy[slot] = self._other(member, depth)
        if is_dict:
            if has_odd_key:
                copy, self.is_plain = dict(zip(key_names(copy), copy.values(), strict=True)), False
            self._keys.update(copy)
            self._dicts.append(copy)
        return copy

    def _long_text(self, text: str) -> Json:
        self._charge(len(text))
        captured = capture_text(text)
        if type(captured) is dict:
            raise _Unusual
        return captured

    def _charge(self, characters: int) -> None:
        self.characters += characters
        if self.characters > _MOST_CHARACTERS or (characters > 4 * _LARGE and self.is_late()):
            raise _Unusual

    def _other(self, value: Any, depth: int) -> Json:
        self.is_plain = False
        cls: Any = type(value)
        if capture_as := scalar_capturer(cls):
            if issubclass(cls, bytes):  # They can be a header's name or its value.
                raise _Unusual
            scalar = capture_as(value)
            self._has_subclassed_scalar |= type(scalar) is not dict
            text = scalar.get("value") if type(scalar) is dict else scalar
            if isinstance(text, str):
                self._charge(len(text))
            return scalar
        read = reader_for(cls) or (public_attributes if is_plain_data(value) else None)
        if read is None:
            raise _Unusual
        members = read(value)
        if not isinstance(members, dict):
            captured = self._filled(value, list(members), depth + 1)
            return capture_set(captured) if issubclass(cls, (set, frozenset)) else captured
        captured = self._filled(value, dict(members), depth + 1)
        withheld.note_hidden(value, captured)
        return captured

    def _needs_redacting(self, text: str) -> bool:
        if redact(text) is not text:
            return True
        is_key = text in self._keys
        if not ((is_key or len(text) < LONGEST_LABEL) and is_secret_name(text)):
            return False
        self._secret_names_left -= 1
        # Among the members, it may be the label of the next one.
        if self._texts.count(text) > is_key or self._has_subclassed_scalar or not self._secret_names_left:
            return True
        return any(
            (type(members[text]) not in IMMUTABLE_TYPES or could_be_secret(members[text], text))
            and text in read_keys(tuple(members))[1]
            for members in self._dicts
            if text in members
        )

    def watch(self) -> None:
        """Notes what the parts hold now. Only a plain value can be watched."""
        self._held = gc.get_referents(*self.parts) if self.is_plain else None

    def has_same_members(self) -> bool:
        """False if it is not watched."""
        return self._held is not None and are_identical(gc.get_referents(*self.parts), self._held)

    def has_any_of(self, identities: set[int]) -> bool:
        return not identities.isdisjoint(map(id, self.parts))
