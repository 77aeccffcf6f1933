"""Captures an ordinary value in one tight pass, and then searches all its short strings for credentials at once.

It gives exactly what `walk.py` would, or gives up: at anything opaque, a cycle, a credential among the short strings,
or a size anywhere near the walk's limits. It leaves no shadows, so it suits a value that is seen once.
One that is JSON already (`plain.py`), or a record of such, is not copied but encoded, and the bytes go into its event
as they are.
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
from agent_hook.capture.redact import LONGEST_LABEL, has_no_cue, is_secret_name, secret_names_among
from agent_hook.capture.scalars import LONG_TEXT, capture_set, capture_text, scalar_capturer
from agent_hook.capture.shapes import IMMUTABLE_TYPES, Reader, is_plain_data, public_attributes, reader_for, stores_only
from agent_hook.protocol.identity import are_identical
from agent_hook.protocol.values import TAG, Json

DEEPEST = 16
_MOST_MEMBERS = 150_000
_MOST_CHARACTERS = 8 * 2**20
_MOST_REVISITS = 4000
_LARGE = 1024
_FEW_PARTS = 4
_FEW_MEMBERS = 256
_TAG = TAG.encode()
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


def _fields_of(value: Any) -> dict[Any, Any] | None:
    """None for what is no record, or holds more than it shows."""
    capture_as, read, _ = _way_for(type(value))  # type: ignore[arg-type]
    members = read(value) if read and not capture_as else None
    return members.copy() if type(members) is dict and stores_only(value, members) else None


class SinglePass(Clock):
    recorded: Json
    """What an event should hold for the value: its JSON, which may be encoded already."""
    encoded: bytes | None = None
    """For JSON, and for a record that holds nothing else."""
    is_plain: bool
    """Whether the JSON alone can stand for the value, so that there are no types to describe."""
    size: int
    characters = 0
    """Of its long strings."""
    _next_look: int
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
    """The identities of the captured records and tuples of which there is only the class to describe."""

    @property
    def json(self) -> Json:
        """Most calls meet no condition and no replay, and then nothing asks for it."""
        self.recorded = json = decoded(self.recorded)
        return json

    def capture(self, value: Any, most_seconds: float) -> bool:
        """Returns False if the value needs a walk."""
        self.most_seconds = most_seconds
        try:
            cls: Any = type(value)
            is_container = cls is dict or cls is list
            members = value if is_container else _fields_of(value)
            if members is None or not (plain := plain_contents(members, _MOST_MEMBERS, self)):
                return self._copy(value, is_container)
            self.parts, self._held, self._texts = plain
            self.size, self.is_plain = 1 + len(plain[1]), is_container
            encoded = encode(members) if len(self.parts) <= _FEW_PARTS or self._is_short() else None
            if not (encoded and has_no_cue(encoded) and encoded.find(_TAG) < 0):
                self._dicts = [*filter(_is_dict, self.parts)]
                if not self._is_fit_to_record():
                    return False
            self.encoded = encoded = encoded or encode(members)
            self.recorded = msgspec.Raw(encoded)
            if gc.get_referents(*self.parts) != self._held:  # Another thread came between the search and the encoding.
                return False
            if not is_container:
                self.parts[0], self._held = value, None
        except Exception:  # The walk knows what to make of a value that misbehaves.
            return False
        return True

    def _is_short(self) -> bool:
        """Its keys count too, since a long one that many dicts share would be encoded for each."""
        keys = itertools.chain.from_iterable(filter(_is_dict, self.parts))
        return self.size <= _FEW_MEMBERS and sum(map(len, keys)) < _FEW_MEMBERS * LONG_TEXT

    def _copy(self, value: Any, is_container: bool) -> bool:
        self.parts, self.plain_inside, self._texts, self._dicts = [], set(), [], []
        self.size, self._next_look = 1, _LARGE
        self.recorded = self._filled(value, value.copy(), 1) if is_container else self._other(value, 0)
        self._name_odd_keys(self._dicts)
        self.is_plain = not self._oddities
        return self._is_fit_to_record()

    def _is_fit_to_record(self) -> bool:
        if self.size > _MOST_REVISITS:
            self._check_revisits()
        keys = set().union(*self._dicts)
        if TAG in keys or (self.size > 8 and keys and max(map(len, keys)) >= LONG_TEXT):
            return False
        names = secret_names_among(keys, self._texts)
        return names is not None and not (names and any(map(self._marks_a_secret, names)))

    def _filled(self, source: Any, copy: Any, depth: int) -> Json:
        """Replaces the members of a shallow copy with their captured forms."""
        self.parts.append(source)
        self.size += len(copy)
        if depth > DEEPEST or self.size > self._next_look:
            self._look_at_limits(depth)
        members: Iterable[tuple[Any, Any]]
        if type(copy) is dict:
            self._dicts.append(copy)
            members = copy.items()
        else:
            members = enumerate(copy)
        for slot, member in members:
            cls = type(member)
            if cls is str:
                if len(member) < LONG_TEXT:
                    self._texts.append(member)
                else:
                    copy[slot] = self._long_text(member)
            elif cls is float:
                if member - member:  # Only NaN and the infinities.
                    copy[slot] = self._other(member, depth)
            elif cls is dict or cls is list:
                copy[slot] = self._filled(member, member.copy(), depth + 1)
            elif not ((cls is int and member.bit_length() < 64) or member is None or cls is bool):
                copy[slot] = self._other(member, depth)
        return copy

    def _look_at_limits(self, depth: int) -> None:
        if depth > DEEPEST or self.size > _MOST_MEMBERS or self.is_late():
            raise _Unusual
        self._next_look = min(self.size + _LARGE, _MOST_MEMBERS)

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
        if is_set:
            self._name_odd_keys(self._dicts[dicts_before:])
            return capture_set(captured)
        if cls is tuple or (type(captured) is dict and stores_only(value, captured)):
            if oddities == self._oddities:
                self.plain_inside.add(id(captured))
        elif type(captured) is dict:
            withheld.note_hidden(value, captured)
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
