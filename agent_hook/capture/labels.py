"""What a container calls its members: their keys as JSON, and the labels that mark a member as a secret."""

import functools
import re
from collections.abc import Iterable
from typing import Any

from agent_hook.capture.redact import is_secret_name, labels_a_secret, on_new_names, redact
from agent_hook.capture.scalars import key_text
from agent_hook.protocol.values import ABSENT, REDACTED, Json

_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_HOLD_VALUES = frozenset({"default", "const", "enum", "examples"})
_DESCRIBE = frozenset({
    "type", "anyOf", "oneOf", "allOf", "$ref", "title", "description", "format", "pattern", "minLength", "maxLength",
    "minimum", "maximum", "items", "properties", "required", "additionalProperties", "nullable", "writeOnly",
})  # fmt: skip


def key_names(keys: Iterable[Any]) -> list[str]:
    """The JSON keys for a dict's keys, kept distinct."""
    names: dict[str, None] = {}
    for position, key in enumerate(keys):
        name = _short_key_text(key) if type(key) is str and len(key) < 64 else key_text(key)
        names[f"{name} #{position}" if name in names else name] = None
    return list(names)


_short_key_text = functools.lru_cache(maxsize=4096)(key_text)
_known_keys: dict[tuple[Any, ...], tuple[tuple[str, ...], frozenset[str]]] = {}
on_new_names.append(_known_keys.clear)


def read_keys(keys: tuple[Any, ...]) -> tuple[tuple[str, ...], frozenset[str]]:
    """The JSON keys, and those that name a secret. Most dicts have the same few keys as the one before."""
    is_usual = len(keys) <= 32 and {*map(type, keys)} <= {str}
    found = _known_keys.get(keys) if is_usual else None
    if found is None:
        names = tuple(key_names(keys))
        found = names, frozenset(filter(is_secret_name, names))
        if is_usual and sum(map(len, names)) < 1024:
            if len(_known_keys) > 1024:
                _known_keys.clear()
            _known_keys[keys] = found
    return found


def holds_secret(name: str, value: Any) -> bool:
    return is_secret_name(name) and could_be_secret(value, name)


def could_be_secret(value: Any, slot: str | int = 0) -> bool:
    if value is None or type(value) is bool or (type(value) is str and not value):
        return False
    return not _is_schema(value) or any(could_be_secret(value[key], slot) for key in _HOLD_VALUES & value.keys())


def without_secret(value: Any) -> Any:
    """What may be recorded of a member that could be a secret: of a schema for one, all but its values."""
    if not _is_schema(value):
        return REDACTED
    return {key: REDACTED if key in _HOLD_VALUES else part for key, part in value.items() if key != "enum"}


def _is_schema(value: Any) -> bool:
    if type(value) is not dict or not value or not value.keys() <= _DESCRIBE | _HOLD_VALUES:
        return False
    kinds = value.get("type", [])
    return all(type(kind) is str and kind in _SCHEMA_TYPES for kind in (kinds if type(kinds) is list else [kinds]))


def follows_secret_label(items: tuple[Any, ...], position: int) -> bool:
    """A header as a pair, or a flag's value in a command line."""
    label = items[position - 1] if position else None
    is_flag = type(label) is str and label.startswith("--")
    is_pair = len(items) == 2 and type(label) is str and len(label) < 64 and type(items[1]) is str
    # Two field names side by side are as likely as a name and its value, but seldom hold a digit.
    if is_pair and len(items[1]) >= 8 and is_secret_name(label) and any(map(str.isdigit, items[1][:256])):
        return True
    return (is_flag or len(items) == 2) and labels_a_secret(label)


def names_a_secret(members: Any) -> bool:
    """`{"name": "Authorization", "value": …}`."""
    name = members.get("name") or members.get("key") or members.get("Name") or members.get("Key")
    return type(name) is str and len(name) < 64 and is_secret_name(name)


def differs_only_by_redaction(slot: str | int, recorded: Json, live: Json) -> bool:
    """Whether the two may be one value, which was recorded under other rules of redaction than today's."""
    if any(each is None or each is ABSENT or type(each) is bool or each == "" for each in (recorded, live)):
        return False
    if recorded == REDACTED:
        return True
    if live == REDACTED and type(slot) is str and is_secret_name(slot) and could_be_secret(recorded, slot):
        return True
    if live == REDACTED and (type(slot) is int or slot in ("value", "Value")):  # Its label is not known here.
        return True
    return isinstance(recorded, str) and isinstance(live, str) and _fills_the_marks(redact(recorded), live)


def _fills_the_marks(marked: str, text: str) -> bool:
    """Whether `text` is `marked` with at most one word, string or object in the place of each mark."""
    first, *rest = marked.split(REDACTED)
    if not rest or not text.startswith(first):
        return False
    position, before = len(first), first
    for count, part in enumerate(rest, 1):
        reach = _REACH.get(before[-1:], _A_WORD).match(text, position)
        limit = reach.end() if reach else position
        if count == len(rest):
            return text.endswith(part) and position < len(text) - len(part) <= limit
        if (found := text.find(part, position + 1, limit + len(part))) < 0:
            return False
        position, before = found + len(part), part
    return False


_A_WORD = re.compile(r"\S+")
_REACH = {'"': re.compile(r'(?:[^"\\\n]|\\.)+'), "'": re.compile(r"[^'\n]+"), "{": re.compile(r"[^{}]+")}
