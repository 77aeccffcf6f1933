"""What a container calls its members: their keys as JSON, and the labels that mark a member as a secret."""

import collections
import enum
import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any

from agent_hook.capture.named_secrets import is_label
from agent_hook.capture.redact import LONGEST_LABEL, redact, secret_names_among
from agent_hook.capture.scalars import key_text
from agent_hook.capture.secret_names import Secrecy, is_credential, is_secret_name, on_new_names, secrecy_of
from agent_hook.capture.shapes import reader_for
from agent_hook.protocol.identity import are_identical
from agent_hook.protocol.values import ABSENT, REDACTED, TAG, Json

_FEW_KEYS = 32
_DEEPEST_LOOK = 3
_WIDEST_LOOK = 32
_ONLY_TEXT = frozenset({str})
_SMALLEST_CODE = 100_000
_LOGPROB_KEYS = frozenset({"logprob", "log_prob", "log_probability", "logProbability"})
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
_many_keys: collections.deque[tuple[tuple[str, ...], frozenset[str]]] = collections.deque(maxlen=8)
"""Those of the last few large dicts. They are found again by identity, which is quicker than hashing them."""
on_new_names.extend([_known_keys.clear, _many_keys.clear])


def read_keys(keys: tuple[Any, ...]) -> tuple[tuple[str, ...], frozenset[str]]:
    """The JSON keys, and those that name a secret. Most dicts have the same few keys as the one before."""
    if len(keys) > _FEW_KEYS:
        for known in tuple(_many_keys):
            if are_identical(known[0], keys):
                return known
    are_texts = _ONLY_TEXT.issuperset(map(type, keys))
    if are_texts and len(keys) > _FEW_KEYS and (found := _read_many_keys(keys)):
        _many_keys.append(found)
        return found
    is_usual = are_texts and len(keys) <= _FEW_KEYS
    found = _known_keys.get(keys) if is_usual else None
    if found is None:
        names = tuple(key_names(keys))
        hidden = frozenset(filter(is_secret_name, names))
        if "token" in hidden and secrecy_of("token") is Secrecy.LIKELY and not _LOGPROB_KEYS.isdisjoint(names):
            hidden -= {"token"}
        found = names, hidden
        if is_usual and sum(map(len, names)) < 1024:
            if len(_known_keys) > 1024:
                _known_keys.clear()
            _known_keys[keys] = found
    return found


def _read_many_keys(keys: tuple[str, ...]) -> tuple[tuple[str, ...], frozenset[str]] | None:
    """None if one of them cannot be recorded as it is."""
    try:
        hidden = secret_names_among(frozenset(keys))
    except UnicodeError:
        return None
    return None if hidden is None or TAG in keys or "token" in hidden else (keys, frozenset(hidden))


def holds_secret(name: str, value: Any) -> bool:
    return is_secret_name(name) and could_be_secret(value, name)


def could_be_secret(value: Any, slot: str | int = 0) -> bool:
    """For a member that its key, or a label beside it, has made a suspect."""
    if value is None or type(value) is bool or (type(value) is str and not value):
        return False
    if _is_schema(value):
        return any(could_be_secret(value[key], slot) for key in _HOLD_VALUES & value.keys())
    secrecy = secrecy_of(slot) if type(slot) is str else Secrecy.NONE
    if secrecy in (Secrecy.NONE, Secrecy.CERTAIN):
        return True
    is_user_and_password = type(value) in (list, tuple) and len(value) == 2 and str(slot).lower() in ("auth", "creds")
    return is_user_and_password or _has_credential(value, secrecy, _DEEPEST_LOOK)


def _has_credential(value: Any, secrecy: Secrecy, depth: int) -> bool:
    """What cannot be looked into counts as a credential only where the name makes one likely."""
    cls: Any = type(value)
    is_likely = secrecy >= Secrecy.LIKELY
    if value is None or cls is bool or cls is float or issubclass(cls, enum.Enum):
        return False
    if issubclass(cls, str):
        return is_credential(secrecy, str.__str__(value))
    if cls is bytes:
        return is_credential(secrecy, value[:512].decode("latin-1"))
    if cls is int:
        return secrecy is Secrecy.UNLESS_PATH or (is_likely and value >= _SMALLEST_CODE)
    read = None if cls in (dict, list, tuple) else reader_for(cls)
    if not depth or (read is None and cls not in (dict, list, tuple)):
        return is_likely
    members = value if read is None else read(value)
    if is_likely and len(members) > _WIDEST_LOOK:
        return True
    if isinstance(members, dict):
        if not is_likely:  # A record's ids look as generated as keys do, and its members have names of their own.
            members = {key: item for key, item in members.items() if type(key) is str and not key.endswith("id")}
        elif any(type(key) is str and secrecy_of(key) >= Secrecy.LIKELY for key in members):
            return True
    items = list(itertools.islice(members.values() if isinstance(members, dict) else members, _WIDEST_LOOK))
    return any(_has_credential(item, secrecy, depth - 1 if is_likely else 0) for item in items)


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
    if type(label) is bytes and len(items) == 2:
        label = label[:64].decode("latin-1")
    if (label := _as_label(label)) is None or not (len(items) == 2 or label.startswith("--")):
        return False
    value = items[position]
    if "=" in label or not holds_secret(label, value):
        return False
    # Two field names side by side are as likely as a name and its value, but seldom hold a digit.
    return is_label(label) or (type(value) is str and len(value) >= 8 and any(map(str.isdigit, value[:256])))


def names_a_secret(members: Any) -> bool:
    """`{"name": "Authorization", "value": …}`."""
    name = next(filter(None, map(_as_label, map(members.get, ("name", "key", "Name", "Key")))), None)
    return name is not None and holds_secret(name, members.get("value", members.get("Value")))


def _as_label(member: Any) -> str | None:
    """Header names are often members of a `StrEnum`, or of another subclass."""
    return str.__str__(member) if issubclass(type(member), str) and str.__len__(member) < LONGEST_LABEL else None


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
