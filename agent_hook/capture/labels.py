"""What a container calls its members: their keys as JSON, and the labels that mark a member as a secret."""

import functools
from collections.abc import Iterable
from typing import Any

from agent_hook.capture.redact import is_secret_name, labels_a_secret, on_new_names
from agent_hook.capture.scalars import key_text

_SCHEMA_KEYS = frozenset({"type", "anyOf", "$ref"})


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


def could_be_secret(value: Any) -> bool:
    if value is None or type(value) is bool or (type(value) is str and not value):
        return False
    return not (type(value) is dict and _SCHEMA_KEYS & value.keys() and "value" not in value)


def follows_secret_label(items: tuple[Any, ...], position: int) -> bool:
    """A header as a pair, or a flag's value in a command line."""
    label = items[position - 1] if position else None
    is_flag = type(label) is str and label.startswith("--")
    return (is_flag or len(items) == 2) and labels_a_secret(label)


def names_a_secret(members: Any) -> bool:
    """`{"name": "Authorization", "value": …}`."""
    name = members.get("name") or members.get("key")
    return type(name) is str and len(name) < 64 and is_secret_name(name)
