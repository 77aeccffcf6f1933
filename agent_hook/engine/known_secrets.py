"""Redacts a result of `py` by the credentials that its code could read, which have lost their names on the way."""

import collections
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agent_hook.capture.labels import follows_secret_label, holds_secret, names_a_secret
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.secret_marks import is_wrapped_secret
from agent_hook.capture.shapes import is_plain_class, reader_for, stored_attributes
from agent_hook.capture.walk import MAX_MEMBERS
from agent_hook.protocol.values import REDACTED, TAG, Json

_SHORTEST_PART = 4
"""A shorter text is found in any other by chance, so it is redacted only where it is a whole secret."""


class KnownSecrets:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        found = {each.strip().lower() for each in _secrets_among({**os.environ, **variables})}
        self._secrets = found - {""}
        searched = sorted((each for each in self._secrets if len(each) >= _SHORTEST_PART), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, searched)) or "(?!)", re.IGNORECASE)

    def hidden_in_text(self, text: str) -> str:
        bare = text.strip().lower()
        if bare in self._secrets or (len(bare) >= _SHORTEST_PART and self._is_most_of_one(bare)):
            return REDACTED
        return self._pattern.sub(REDACTED, text)

    def _is_most_of_one(self, part: str) -> bool:
        """Such as the token of `Bearer TOKEN`."""
        return any(part in each and 2 * len(part) >= len(each) for each in self._secrets)

    def hidden_in(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.hidden_in_text(value)
        if isinstance(value, list):
            return [self.hidden_in(each) for each in value]
        if isinstance(value, dict) and TAG in value:
            return value | {key: self.hidden_in(value[key]) for key in ("value", "text") if key in value}
        if isinstance(value, dict):
            return {self._pattern.sub(REDACTED, key): self.hidden_in(each) for key, each in value.items()}
        is_long_number = type(value) is int and len(str(value)) >= _SHORTEST_PART
        return REDACTED if is_long_number and str(value) in self._secrets else value


def _secrets_among(variables: dict[str, Any]) -> Iterator[str]:
    """Nearest first. A variable's own attributes are read whatever its class, as `client.api_key` is."""
    pending = collections.deque((each, is_secret, True) for each, is_secret in _marked(variables))
    seen: dict[tuple[int, bool], Any] = {}
    while pending and len(seen) < MAX_MEMBERS:
        value, is_secret, is_variable = pending.popleft()
        if (id(value), is_secret) in seen:
            continue
        seen[id(value), is_secret] = value
        cls: Any = type(value)
        if issubclass(cls, str | bytes):
            text = str.__str__(value) if issubclass(cls, str) else bytes.decode(value, errors="replace")
            yield from [text] * is_secret + redacted_parts(text)
        elif cls is int and is_secret and value.bit_length() < 64:
            yield str(value)
        elif read := reader_for(cls):
            pending += ((each, is_secret or is_marked, False) for each, is_marked in _marked(read(value)))
        elif is_wrapped_secret(value):
            pending += ((each, True, False) for each in stored_attributes(value).values())
        elif is_variable or is_plain_class(cls):
            pending += ((each, is_marked, False) for each, is_marked in _marked(stored_attributes(value)))


def _marked(members: Any) -> list[tuple[Any, bool]]:
    """Each member, and whether its name or label makes it a secret."""
    if not isinstance(members, dict):
        items = tuple(members[:MAX_MEMBERS])
        return [(each, type(each) in (str, bytes) and follows_secret_label(items, at)) for at, each in enumerate(items)]
    labelled = ("value", "Value") if names_a_secret(members) else ()
    return [
        (each, isinstance(key, str) and (key in labelled or holds_secret(key, each)))
        for key, each in list(members.items())
        if type(key) is not str or key != "__builtins__"
    ]


def redacted_parts(text: str) -> list[str]:
    """What each mark stands for in `safe_text(text)`."""
    first, *rest = safe_text(text).split(REDACTED)
    parts, position = [], len(first)
    for number, piece in enumerate(rest, 1):
        start = len(text) - len(piece) if number == len(rest) else max(position, text.find(piece, position + 1))
        parts.append(text[position:start])
        position = start + len(piece)
    return parts
