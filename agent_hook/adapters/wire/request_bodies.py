"""Parses a request's body, and takes from recent requests the messages that it repeats.

A conversation is sent whole at every turn. A repeated message is then the very same object, which capture and the
search for tool results skip by identity. So nothing may change these objects in place.
"""

import itertools
from typing import NamedTuple

import msgspec

from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.values import Json

_MOST_LISTS = 32
_MOST_BYTES = 8_000_000
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode = msgspec.json.Decoder().decode


class _KnownList(NamedTuple):
    text: bytes
    items: list[Json]

    def grown_into(self, text: bytes) -> list[Json] | None:
        """The items of the text, if it is this list with or without further ones."""
        if text == self.text:
            return self.items
        end = len(self.text) - 1
        if text[end : end + 1] != b"," or not text.startswith(memoryview(self.text)[:end]):
            return None
        more: list[Json] = _decode(b"[" + text[end + 1 :])
        return self.items + more


_recent: dict[str, list[_KnownList]] = {key: [] for key in ("messages", "input", "contents", "tools")}
"""For each member that is sent again at every turn, its latest lists, the newest first."""


def _list_in(key: str, text: bytes) -> list[Json]:
    known = _recent[key]
    for earlier in known:
        if (items := earlier.grown_into(text)) is not None:
            known = [each for each in known if each is not earlier]
            break
    else:  # A client may have moved a cache marker, or dropped the oldest messages.
        shared = dict(zip(map(bytes, _items(known[0].text)), known[0].items, strict=True)) if known else {}
        items = [shared[item] if item in shared else _decode(item) for item in map(bytes, _items(text))]
    sizes = itertools.accumulate(len(each.text) for each in known[:_MOST_LISTS])
    _recent[key] = [_KnownList(text, items), *known[: sum(size < _MOST_BYTES for size in sizes)]]
    return list(items)


def parsed_body(content: bytes | str) -> Json:
    """None if it is not JSON."""
    try:
        texts = {key: bytes(text) for key, text in _members(content).items()}
        return {
            key: _list_in(key, text) if key in _recent and text.startswith(b"[") else _decode(text)
            for key, text in texts.items()
        }
    except (ValueError, RecursionError):  # The standard library also reads NaN and lone surrogates.
        return parsed(content)
