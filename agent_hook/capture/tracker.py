"""Records a value that is captured again and again, such as the state or a prompt, as deltas.

A message appears in a result, the state and every later prompt, so long strings are written once. A whole value is
written now and then, spaced by the bytes written, so that seeking is bounded and the file stays linear.
"""

from collections.abc import Sequence
from itertools import islice, repeat, starmap
from operator import eq, is_
from typing import Any, Protocol

from agent_hook.capture.shadows import Shadow
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.walk import walk
from agent_hook.protocol.deltas import Operation, delta
from agent_hook.protocol.identity import are_identical
from agent_hook.protocol.values import ABSENT, Json

INLINE_MEMBERS = 17
_MOST_LOOKED_AT = 32
_SMALL = 64
_EXCERPT = 96
_LEAST_BYTES_BETWEEN_WHOLE_VALUES = 64 * 1024


class Version:
    """A large value at one moment. An event that holds it is written with a reference in its place."""

    __slots__ = ("id", "json")

    def __init__(self, json: Json) -> None:
        self.json = json
        self.id = 0
        """Of its `value` line. A later segment of the recording writes it again, under a new one."""


class ValueWriter(Protocol):
    def write_version(self, version: Version, base: Version | None, operations: list[Operation]) -> int:
        """Writes it as operations on `base` if it can, and else whole. Returns the bytes written."""


class Tracker:
    is_following = False
    """The same objects have come twice, so that a walk, which skips what it has seen, beats a single pass."""
    _sample: object = None
    _excerpts: Sequence[bytes] = ()

    def __init__(self, writer: ValueWriter, recent: dict[int, Shadow] | None = None) -> None:
        self._recent = recent
        self._writer = writer
        self._shadow: Shadow | None = None
        self._base: Version | None = None
        self._bytes_until_whole = 0
        self.json: Json = ABSENT
        self.recorded: Json = None
        """What an event should hold for the value: itself when small, else a `Version`."""

    def update(self, live: Any, *, open_instance: bool = False) -> bool:
        """Captures `live`, and says whether it changed."""
        shadow = self.walk(live, open_instance=open_instance)
        if shadow.size < _SMALL and self.json != shadow.json:
            self._continues_with(shadow.json)
        return self.record(shadow)

    def walk(self, live: Any, *, open_instance: bool = False, is_frozen: bool = False) -> Shadow:
        return walk(live, self._shadow, open_instance=open_instance, recent=self._recent, is_frozen=is_frozen)

    def follow(self, live: Any) -> Shadow:
        """Walks it without recording it. The next walk starts from this one."""
        return self._keep(self.walk(live))

    def member(self, live: Any) -> Shadow | None:
        """As it was last walked, if it is the value or directly in it."""
        root = self._shadow
        if root is None or root.source is live:
            return root
        return next((each for each in islice(root.nested.values(), _MOST_LOOKED_AT) if each.source is live), None)

    def list_like(self, live: Any) -> Shadow | None:
        """The list directly in the value that had the very same members, as it was last walked."""
        members = islice(self._shadow.nested.values(), _MOST_LOOKED_AT) if self._shadow and type(live) is list else ()
        return next((each for each in members if type(each.source) is list and are_identical(each.items, live)), None)

    def _keep(self, shadow: Shadow) -> Shadow:
        self._shadow = shadow if shadow.size > INLINE_MEMBERS else None  # It keeps the program's objects alive.
        return shadow

    def record(self, shadow: Shadow) -> bool:
        return self.record_json(shadow.json, self._keep(shadow).size)

    def is_new(self, encoded: bytes) -> bool:
        """Whether it has none of a few excerpts of the last one, so that a delta would gain little."""
        earlier, quarter = self._excerpts, len(encoded) // 4
        self._excerpts = [encoded[start : start + _EXCERPT] for start in (quarter, 2 * quarter, 3 * quarter)]
        return not any(map(encoded.__contains__, earlier))

    def record_pass(self, captured: SinglePass) -> None:
        if self._continues_with(captured.json):
            self.is_following = not captured.is_plain or any(map(is_, captured.parts, repeat(self._sample)))
        self._sample = captured.parts[len(captured.parts) // 2] if captured.is_plain else None
        self.record_json(captured.json, captured.size)

    def _continues_with(self, json: Json) -> bool:
        """A value that has nothing in common with the last one is written whole, without a search for differences."""
        if not (resembles := _resembles(self.json, json)):
            self.json, self._base = ABSENT, None
        return resembles

    def record_json(self, json: Json, size: int) -> bool:
        is_small = size <= INLINE_MEMBERS
        operations, self.json = delta(self.json, json), json
        if not operations:
            return False
        if is_small:
            self._base, self.recorded = None, self.json
            return True
        version = Version(self.json)
        if self._base is None or self._bytes_until_whole <= 0:
            # A whole value now and then bounds the work of seeking; spacing by bytes keeps the file linear.
            written = self._writer.write_version(version, None, [])
            self._bytes_until_whole = max(_LEAST_BYTES_BETWEEN_WHOLE_VALUES, 2 * written)
        else:
            self._bytes_until_whole -= self._writer.write_version(version, self._base, operations)
        self._base = self.recorded = version
        return True


def _resembles(old: Json, new: Json) -> bool:
    """Whether a list has kept an item, or an object most of its members or such a list."""
    if type(old) is list and type(new) is list:
        return any(map(eq, old, new)) or (bool(new) and new[0] in old)
    if type(old) is not dict or type(new) is not dict:
        return False
    pairs = [(old[key], member) for key, member in islice(new.items(), _MOST_LOOKED_AT) if key in old]
    return 2 * sum(starmap(eq, pairs)) >= min(len(new), _MOST_LOOKED_AT) or any(starmap(_resembles, pairs))
