"""Captures an ordinary value in one tight pass, and then searches all its short strings for credentials at once.

It gives exactly what `walk.py` would, or gives up: at anything opaque, a cycle, a credential among the short strings,
or a size anywhere near the walk's limits. It leaves no shadows, so it suits a value that is seen once.
One that is JSON already (`plain.py`) is not copied but encoded, and the bytes go into its event as they are.
"""

import functools
import gc
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from agent_hook.capture import withheld
from agent_hook.capture.clock import Clock
from agent_hook.capture.labels import could_be_secret, key_names, read_keys
from agent_hook.capture.plain import decoded, encode, plain_contents
from agent_hook.capture.redact import LONGEST_LABEL, is_secret_name, secret_names_among
from agent_hook.capture.scalars import LONG_TEXT, capture_set, capture_text, scalar_capturer
from agent_hook.capture.shapes import IMMUTABLE_TYPES, Reader, is_plain_data, public_attributes, reader_for
from agent_hook.protocol.identity import are_identical
from agent_hook.protocol.values import TAG, Json

DEEPEST = 16
_MOST_MEMBERS = 150_000
_MOST_CHARACTERS = 8 * 2**20
_MOST_REVISITS = 4000
_LARGE = 1024
_USUAL_DEPTH = 8
_ONLY_TEXT = frozenset({str})
_is_dict = dict.__instancecheck__


class _Unusual(Exception):
    pass


@functools.lru_cache(maxsize=2048)
def _way_for(cls: Any) -> tuple[Callable[[Any], Json] | None, Reader | None, bool]:
    """How to capture a scalar of this class, or else to read its members, and whether it is a set."""
    if issubclass(cls, bytes):  # They can be a header's name or its value.
        raise _Unusual
    return scalar_capturer(cls), reader_for(cls), issubclass(cls, set | frozenset)


class SinglePass(Clock):
    recorded: Json
    """What an event should hold for the value: its JSON, which may be encoded already."""
    encoded: bytes | None = None
    size = 1
    characters = 0
    """Of its long strings."""
    _texts: list[str]
    _dicts: list[dict[Any, Json]]
    _oddities = 0
    _held: list[Any] | None = None
    _outline: tuple[list[int], list[str]] | None = None
    _has_subclassed_scalar = False
    _secret_names_left = 16

    parts: list[Any]
    """The containers and records in the value, itself first."""
    plain_inside: set[int]
    """The identities of the captured records and tuples whose members have no types to describe."""

    @property
    def json(self) -> Json:
        """Most calls meet no condition and no replay, and then nothing asks for it."""
        self.recorded = json = decoded(self.recorded)
        return json

    @property
    def is_plain(self) -> bool:
        """Whether the JSON alone can stand for the value, so that there are no types to describe."""
        return not self._oddities

    def capture(self, value: Any, most_seconds: float) -> bool:
        """Returns False if the value needs a walk."""
        self.most_seconds = most_seconds
        try:
            is_container = type(value) is dict or type(value) is list
            if is_container and (plain := plain_contents(value, _MOST_MEMBERS, self)):
                self.parts, self._held, self._texts = plain
                self._dicts, self.size = [*filter(_is_dict, self.parts)], 1 + len(plain[1])
                return self._is_fit_to_record() and self._encode(value)
            self.parts, self.plain_inside, self._texts, self._dicts = [], set(), [], []
            self.recorded = self._filled(value, value.copy(), 1) if is_container else self._other(value, 0)
            self._name_odd_keys(self._dicts)
            return self._is_fit_to_record()
        except Exception:  # The walk knows what to make of a value that misbehaves.
            return False

    def _is_fit_to_record(self) -> bool:
        if self.size > _MOST_REVISITS:
            self._check_revisits()
        keys = set().union(*self._dicts)
        if TAG in keys or (self.size > 8 and keys and max(map(len, keys)) >= LONG_TEXT):
            return False
        names = secret_names_among(keys, self._texts)
        return names is not None and not (names and any(map(self._marks_a_secret, names)))

    def _encode(self, value: Any) -> bool:
        """False if another thread has meanwhile put in something that was not searched."""
        self.encoded = encoded = encode(value)
        self.recorded = msgspec.Raw(encoded)
        return gc.get_referents(*self.parts) == self._held

    def _filled(self, source: Any, root: Any, depth: int) -> Json:
        """Replaces the members of a shallow copy with their captured forms, a level at a time."""
        texts, parts, dicts = self._texts, self.parts, self._dicts
        parts.append(source)
        level, size = [root], len(root)
        while level:
            self.size += size
            room = _MOST_MEMBERS - self.size
            if depth > DEEPEST or room < 0 or (size > _LARGE and self._is_endless(depth)):
                raise _Unusual
            copies, level, size = level, [], 0
            for copy in copies:
                if type(copy) is dict:
                    dicts.append(copy)
                    members: Iterable[tuple[Any, Any]] = copy.items()
                else:
                    members = enumerate(copy)
                for slot, member in members:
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
                        parts.append(member)
                        copy[slot] = member = member.copy()
                        level.append(member)
                        size += len(member)
                        if size > room:
                            raise _Unusual
                    elif not (cls is bool or member is None or (cls is int and member.bit_length() < 64)):
                        copy[slot] = self._other(member, depth)
            depth += 1
        return root

    def _is_endless(self, depth: int) -> bool:
        if depth > _USUAL_DEPTH:
            self._check_revisits()
        return self.is_late()

    def _check_revisits(self) -> None:
        if len(self.parts) > _MOST_REVISITS and len(self.parts) - len(set(map(id, self.parts))) > _MOST_REVISITS:
            raise _Unusual

    def _name_odd_keys(self, copies: list[dict[Any, Json]]) -> None:
        # A dict shows the collector its keys too, unless they are all strings.
        if len(gc.get_referents(*copies)) != sum(map(len, copies)):
            for copy in copies:
                if not _ONLY_TEXT.issuperset(map(type, copy)):
                    named = dict(zip(key_names(copy), copy.values(), strict=True))
                    copy.clear()
                    copy.update(named)
                    self._oddities += 1
                    self.plain_inside.clear()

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
        self._oddities = oddities = self._oddities + 1
        cls: Any = type(value)
        capture_as, read, is_set = _way_for(cls)
        if capture_as is not None:
            if issubclass(cls, str) and len(name := str.__str__(value)) < LONGEST_LABEL and is_secret_name(name):
                raise _Unusual  # It may be the label of the next member.
            scalar = capture_as(value)
            self._has_subclassed_scalar |= type(scalar) is not dict
            text = scalar.get("value") if type(scalar) is dict else scalar
            if isinstance(text, str) and len(text) >= LONG_TEXT:
                self._charge(len(text))
            return scalar
        if read is None and not is_plain_data(value):
            raise _Unusual
        members = (read or public_attributes)(value)
        dicts_before = len(self._dicts)
        captured = self._filled(value, dict(members) if isinstance(members, dict) else list(members), depth + 1)
        if type(captured) is dict:
            withheld.note_hidden(value, captured)
        elif is_set:
            self._name_odd_keys(self._dicts[dicts_before:])
            return capture_set(captured)
        if oddities == self._oddities:
            self.plain_inside.add(id(captured))
        return captured

    def _marks_a_secret(self, text: str) -> bool:
        self._secret_names_left -= 1
        # Among the members, it may be the label of the next one.
        if text in self._texts or self._has_subclassed_scalar or not self._secret_names_left:
            return True
        return any(
            (type(members[text]) not in IMMUTABLE_TYPES or could_be_secret(members[text], text))
            and text in read_keys(tuple(members))[1]
            for members in self._dicts
            if text in members
        )

    def watch(self) -> None:
        """Notes what the parts hold now. Only a plain value can be watched."""
        if self.is_plain and self.encoded is None:
            self._held, self._outline = gc.get_referents(*self.parts), self._outline_now()

    def _outline_now(self) -> tuple[list[int], list[str]]:
        """The references alone show neither a key that was renamed, nor a member that moved on to the next part."""
        keys = itertools.chain.from_iterable([each for each in self.parts if type(each) is dict])
        return list(map(len, self.parts)), list(keys)

    def has_same_members(self) -> bool:
        """False if it is not watched."""
        if self._held is None or not are_identical(gc.get_referents(*self.parts), self._held):
            return False
        return self._outline_now() == self._outline if self.encoded is None else encode(self.parts[0]) == self.encoded

    def has_any_of(self, identities: set[int]) -> bool:
        return not identities.isdisjoint(map(id, self.parts))
