"""Finds credentials by name and by shape, and replaces only the match."""

import itertools
import os
from collections.abc import Collection, Iterable, Sequence, Set

from agent_hook.capture import secret_names, secret_shapes
from agent_hook.capture.cues import SHORT_TEXT, CueFinder, folded
from agent_hook.capture.disguises import Undisguised, disguised_parts
from agent_hook.capture.named_secrets import REJECTED_CUE, Span, before_values, named_secrets, rejected_secrets
from agent_hook.capture.secret_names import (
    add_names,
    cues,
    holds_own_name,
    is_credential,
    is_secret_name,
    on_new_names,
    own_names,
    secrecy_of,
)
from agent_hook.protocol.values import REDACTED

__all__ = [
    "LONGEST_LABEL", "SHORTEST_SECRET_TEXT", "StreamRedactor", "add_names", "has_no_cue", "is_secret_name",
    "may_end_in_a_secret", "redact", "redact_command_line", "secret_names_among",
]  # fmt: skip

SHORTEST_SECRET_TEXT = 7
"""As in `cvv=123`."""
LONGEST_LABEL = 64
"""Of a member that names the one beside it, as a flag does."""
_REST_OF_A_KEY = "a1B2" * 10
_LONGEST_SHAPE = 4096
_LONGEST_DISGUISE = 64
_MOST_HARMLESS_KEYS = 1024


def _learn_cues() -> None:
    global _finder
    _harmless_keys.clear()
    sequels = {cue: [secret_shapes.sequel_of(cue)] for cue in secret_shapes.RULES} | {REJECTED_CUE: [b""]}
    for cue in cues:
        sequels.setdefault(cue, []).append(secret_names.sequel_of(cue))
    _finder = CueFinder({cue: b"|".join(patterns) for cue, patterns in sequels.items()})


_finder: CueFinder
_harmless_keys: set[str] = set()
"""Those that hold a cue, as `input_tokens` does, and have had their closer look."""
_learn_cues()
on_new_names.append(_learn_cues)


def redact(text: str) -> str:
    """`text` without credentials; the very same object when it holds none."""
    if len(text) < SHORTEST_SECRET_TEXT:
        return text
    lower = folded(text)
    if (len(lower) < SHORT_TEXT and not _finder.finds_any(lower)) or not (spans := _secrets_in(text, lower)):
        return text
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _secrets_in(text: str, lower: bytes, *, may_be_disguised: bool = True) -> list[Span]:
    places, searched = _finder.places(lower)
    spans: list[Span] = [] if searched == len(text) else [(searched - _LONGEST_SHAPE, len(text))]
    names: list[int] = []
    for cue, found in places.items():
        if cue in secret_shapes.RULES:
            spans += secret_shapes.shaped_secrets(text, lower, cue, found)
        if cue in cues and (valued := before_values(lower, cue, found)):
            names += valued
            spans += named_secrets(text, lower, cue, valued)
        if cue == REJECTED_CUE:
            spans += rejected_secrets(text)
    for start, end in disguised_parts(lower, names) if names and may_be_disguised else ():
        behind = _behind_disguises(text, start, end)
        if end < len(text) and any(last >= end - _LONGEST_DISGUISE for _, last in behind):  # That value may go on.
            return spans + _behind_disguises(text, start, len(text))
        spans += behind
    return spans


def _behind_disguises(text: str, start: int, end: int) -> list[Span]:
    plain = Undisguised(text[start:end])
    found = itertools.starmap(plain.original, _secrets_in(plain.text, folded(plain.text), may_be_disguised=False))
    return [(start + first, start + last) for first, last in found]


def has_no_cue(encoded: bytes) -> bool:
    """Whether one look shows that no string in this JSON holds a credential or names one. No escape hides a cue."""
    return len(encoded) < 2 * SHORT_TEXT and not (own_names or _finder.finds_any(encoded.lower()))


def secret_names_among(keys: Set[str], members: Sequence[str] = ()) -> Collection[str] | None:
    """The keys and the short members that name a secret, by one search of them all.

    None if any of them may hold a credential. Raises for a lone surrogate.
    """
    if not _harmless_keys.isdisjoint(keys):
        keys = keys - _harmless_keys
    joined = "\0".join([*keys, *members])
    if not joined.isascii():
        joined.encode()
    lower = folded(joined)
    has_own_name = bool(own_names) and holds_own_name(joined)
    if not has_own_name and len(lower) < SHORT_TEXT and not _finder.finds_any(lower):
        return ()
    places, searched = _finder.places(lower)
    names: list[int] = []
    values: list[int] = []
    for cue, found in places.items():
        if cue in cues:
            names += found
            values += before_values(lower, cue, found)
        if cue == REJECTED_CUE:
            values += found
        if cue in secret_shapes.RULES and any(secret_shapes.shaped_secrets(joined, lower, cue, found)):
            return None
    if has_own_name or searched < len(lower) or joined.count("\0") >= len(keys) + len(members):
        labels = suspects = {*keys, *members}
    else:
        labels, suspects = _texts_at(joined, names), _texts_at(joined, values)
    if any(redact(each) is not each for each in suspects):
        return None
    secret = [each for each in labels if (len(each) < LONGEST_LABEL or each in keys) and is_secret_name(each)]
    if len(_harmless_keys) + len(labels) < _MOST_HARMLESS_KEYS:
        _harmless_keys.update(
            each for each in labels if len(each) < LONGEST_LABEL and each in keys and each not in secret
        )
    return secret


def _texts_at(joined: str, places: list[int]) -> set[str]:
    texts, start, end = set(), 0, 0
    for place in places:
        if not start <= place < end:
            start, end = joined.rfind("\0", 0, place) + 1, joined.find("\0", place) % (len(joined) + 1)
            texts.add(joined[start:end])
    return texts


def may_end_in_a_secret(text: str) -> bool:
    """Whether more text could turn the last word into a credential that `redact` does not know yet."""
    if not text or text[-1] in "\"',; \n":
        return False
    if secret_shapes.UNFINISHED.search(text, text.rfind(" ") + 1):
        return True
    longer = text + _REST_OF_A_KEY
    return any(start < len(text) < end for start, end in _secrets_in(longer, folded(longer)))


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
        if not _finder.search(folded(whole)):  # Nearly all text has no cue, and then neither has its context.
            released, self._context = whole[len(self._context) :], whole[-self._CONTEXT :]
            return released
        before, after = redact(self._context), redact(whole)
        key_start = whole.rfind("-----BEGIN")
        in_key = key_start >= 0 and "-----END" not in whole[key_start:]
        # A credential may have many words, and a list of them many members.
        kept = self._LONGEST_WORD if REDACTED in after[-self._CONTEXT // 2 :] else self._CONTEXT
        self._context = whole[key_start : key_start + self._CONTEXT] if in_key else whole[-kept:]
        if after.startswith(before):
            return after[len(before) :]
        return after[sum(itertools.takewhile(bool, map(str.__eq__, before, after))) :]
