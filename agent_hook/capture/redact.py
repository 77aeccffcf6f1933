"""Finds credentials by name and by shape, and replaces only the match."""

import functools
import itertools
import os
import re
from collections.abc import Iterable

from agent_hook.capture import named_secrets, secret_shapes
from agent_hook.capture.named_secrets import MOST_SUSPECTS, Span
from agent_hook.capture.secret_names import add_names, cues, is_credential, is_secret_name, secrecy_of
from agent_hook.protocol.values import REDACTED

__all__ = [
    "SHORTEST_SECRET_TEXT", "StreamRedactor", "add_names", "is_secret_name", "may_end_in_a_secret", "redact",
    "redact_command_line",
]  # fmt: skip

SHORTEST_SECRET_TEXT = 9
_REST_OF_A_KEY = "a1B2" * 10
_compiled = functools.cache(re.compile)


def redact(text: str) -> str:
    """`text` without credentials; the very same object when it holds none."""
    if len(text) < SHORTEST_SECRET_TEXT or not (spans := _secrets_in(text)):
        return text
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _secrets_in(text: str) -> list[Span]:
    spans: list[Span] = []
    for character, may_hold_a_key, patterns in secret_shapes.PATTERNS:
        if character in text and (may_hold_a_key is None or may_hold_a_key(text)):
            for cue, pattern in patterns:
                if cue in text:
                    spans += _shaped_secrets(text, _compiled(pattern))
    if not ("=" in text or ":" in text or '"' in text or "'" in text or ">" in text or "--" in text):
        return spans  # Nothing is given a name without one of these.
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    has_name = False
    for shared, group in cues.items():
        if shared in lower:
            for cue in group:
                if cue in lower:
                    has_name = True
                    spans += named_secrets.assigned_secrets(text, lower, cue)
    if has_name and "value" in lower:
        spans += named_secrets.secrets_beside_their_names(text, named_secrets.NAMED_VALUE)
        if "input_value=" in text:
            spans += named_secrets.secrets_beside_their_names(text, named_secrets.REJECTED)
    return spans


def _shaped_secrets(text: str, pattern: re.Pattern[str]) -> Iterable[Span]:
    for count, match in enumerate(pattern.finditer(text)):
        if count == MOST_SUSPECTS:
            yield match.start("secret"), len(text)
            return
        yield match.span("secret")


def may_end_in_a_secret(text: str) -> bool:
    """Whether more text could turn the last word into a credential that `redact` does not know yet."""
    if not text or text[-1] in "\"',; \n":
        return False
    if secret_shapes.UNFINISHED.search(text, text.rfind(" ") + 1):
        return True
    return any(start < len(text) < end for start, end in _secrets_in(text + _REST_OF_A_KEY))


def redact_command_line(argv: Iterable[str]) -> list[str]:
    words: list[str] = []
    for word in argv:
        flag = words[-1] if words and words[-1].startswith("--") and "=" not in words[-1] else ""
        is_secret = is_credential(secrecy_of(flag), word)
        words.append(REDACTED if is_secret else redact(os.fsencode(word).decode(errors="replace")))
    return words


class StreamRedactor:
    """Redacts text that arrives in pieces, by holding back the word that is still being written."""

    _CONTEXT = 128
    _LONGEST_WORD = 4096
    _WORD_CHARACTERS = "".join(map(chr, range(33, 127)))

    def __init__(self) -> None:
        self._context = ""
        self._pending = ""

    def feed(self, text: str) -> str:
        self._pending += text
        finished = len(self._pending.rstrip(self._WORD_CHARACTERS))
        word = len(self._pending) - finished
        # Compact JSON is one endless word, which must not be cut in the middle of a credential.
        is_held = word < self._LONGEST_WORD or (
            word < 4 * self._LONGEST_WORD and may_end_in_a_secret(self._pending[-self._LONGEST_WORD :])
        )
        return self._release(finished if is_held else len(self._pending))

    def flush(self) -> str:
        return self._release(len(self._pending))

    def _release(self, length: int) -> str:
        if not length:
            return ""
        whole = self._context + self._pending[:length]
        self._pending = self._pending[length:]
        before, after = redact(self._context), redact(whole)
        key_start = whole.rfind("-----BEGIN")
        in_key = key_start >= 0 and "-----END" not in whole[key_start:]
        # A credential may have many words, and a list of them many members.
        kept = self._LONGEST_WORD if REDACTED in after[-self._CONTEXT // 2 :] else self._CONTEXT
        self._context = whole[key_start : key_start + self._CONTEXT] if in_key else whole[-kept:]
        if after.startswith(before):
            return after[len(before) :]
        return after[sum(itertools.takewhile(bool, map(str.__eq__, before, after))) :]
