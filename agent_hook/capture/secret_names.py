"""Which names announce a credential, and which values pass for one under a name that may mean something else.

Under an ambiguous name such as `token`, the value decides, because a redacted ticker or logprob makes a recording
useless for replay.
"""

import contextlib
import enum
import functools
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from agent_hook.capture.cues import folded
from agent_hook.capture.patterns import late


class Secrecy(enum.IntEnum):
    """What a name says of its value."""

    NONE = 0
    UNLIKELY = 1
    """`key`: only what looks generated goes, and not a digest or a UUID."""
    POSSIBLE = 2
    """`stripe_key`: only what looks generated goes."""
    LIKELY = 3
    """`token`: all goes but a short word or a small number."""
    UNLESS_PATH = 4
    """`pwd`."""
    CERTAIN = 5


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_CERTAIN_NAMES = _words(
    "authorization authorizationtoken basicauth cookie credential idtoken proxyauthorization setcookie "
    "defaultheader extraheader"  # A gateway's key goes in these, under a name of its own.
)
_TOKEN_KINDS = _words("access api app auth bearer bot discord github gitlab hf jwt refresh session slack telegram")
_CERTAIN_ENDINGS = (
    *_words("passwd password passphrase passcode secret"),
    *(f"{kind}key" for kind in _words("access account api encryption master private secret signing subscription")),
    *(f"{kind}token" for kind in _TOKEN_KINDS),
)
_PASS_OWNERS = _words("admin database db email ftp mail mongo mysql pg postgres proxy redis root smtp ssh user")
_QUALIFIERS = frozenset(_words(
    "again b64 base base64 bytes confirm confirmation data dev hash header hex json list live new old pem plain "
    "plaintext prod production raw repeat staging str string test text value"
))  # fmt: skip
"""A name that ends in one of these holds what the rest of it names, as `password_confirmation` does."""
_HARMLESS_KINDS = frozenset(_words(
    "bos cache cancel cancellation cls continuation cursor dedup dedupe end eos file foreign group hash idempotency "
    "last lookup mask max min next num object pad page pagination partition prev previous primary pub public "
    "publishable range resume routing row s3 sep sort start stop sync total unique unk"
))  # fmt: skip
"""Keys and tokens that let no one in. A replay needs them to turn a page or find a row."""
_WORD = late(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_NAME_WORD = late(r"(?:[Bb](?:ase|ASE)?64|[Ss]3)(?![a-z\d])|" + _WORD.pattern)
_BETWEEN_CAMEL_WORDS = late(r"(?<=[a-z])(?=[A-Z][a-z]{2})")

own_names: set[str] = set()
_odd_names: list[str] = []
cues = [b"key", b"token", b"cookie", b"secret", b"cred", b"pass", b"pwd", b"auth", b"header"]
"""Every secret name holds one of these, unless it is one of the user's own that is spelled with more separators."""
on_new_names: list[Callable[[], object]] = []
"""What must forget which names it took for harmless."""

_RESTS = {
    word.rpartition(cue)[2]
    for word in (*_CERTAIN_NAMES, *_CERTAIN_ENDINGS)
    for cue in map(bytes.decode, cues)
    if cue in word
}
"""Such as `word` after `pass`."""
_GOES_ON = "|".join([*sorted(_RESTS - {""}), f"s?(?:{'|'.join(sorted(_QUALIFIERS))})", "s(?![a-z])"]).encode()
"""All the letters that can follow a cue in a secret name."""


def sequel_of(cue: bytes) -> bytes:
    """What follows the cue in a secret name: not the rest of a word such as `credit`, nor the next word of prose."""
    return b"(?!(?:(?<= %b) )?+(?=[a-z])(?!%b))" % (re.escape(cue), _GOES_ON)


def _has_cue(lower: bytes) -> bool:
    return any(re.search(re.escape(cue) + sequel_of(cue), lower) for cue in cues if cue in lower)


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").strip("_").removeprefix("x_")


@functools.lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    if _normal(name).replace("_", "") in own_names:
        return Secrecy.CERTAIN
    if not _has_cue(folded(name[-128:])):
        return Secrecy.NONE
    words = [word.lower() for word in _NAME_WORD.findall(name[-128:])]
    if words[:1] == ["x"]:
        del words[0]
    is_qualified = False
    while len(words) > 1 and (words[-1] in _QUALIFIERS or words[-1].isdigit()):
        words, is_qualified = words[:-1], True
    found = _secrecy_of_words(words, is_variable=name.isupper()) if words else Secrecy.NONE
    if is_qualified and found is Secrecy.LIKELY:  # Such as `token_text` and `auth_data`.
        return Secrecy.POSSIBLE
    return Secrecy.NONE if is_qualified and found is Secrecy.UNLIKELY else found


def _secrecy_of_words(words: list[str], *, is_variable: bool) -> Secrecy:
    is_plural = words[-1].endswith("s") and not words[-1].endswith("ss")
    last, kind = words[-1][: -1 if is_plural else None], words[-2] if len(words) > 1 else ""
    joined = "".join(words[:-1]) + last
    if is_plural and last == "token":  # Most are counts, as `max_tokens` is.
        return Secrecy.POSSIBLE if kind in _TOKEN_KINDS else Secrecy.NONE if kind else Secrecy.UNLIKELY
    if is_plural and kind in _HARMLESS_KINDS:
        return Secrecy.NONE
    if joined in _CERTAIN_NAMES or joined.endswith(_CERTAIN_ENDINGS):
        return Secrecy.CERTAIN
    if kind in _HARMLESS_KINDS:
        return Secrecy.NONE
    if last == "pwd":
        return Secrecy.UNLESS_PATH
    if joined.endswith("pass") and (kind or joined.removesuffix("pass")) in _PASS_OWNERS:
        return Secrecy.CERTAIN
    if last in ("token", "pass") and kind and is_variable:
        return Secrecy.CERTAIN if last == "token" else Secrecy.LIKELY
    if last in ("token", "auth", "pass", "cred"):
        return Secrecy.POSSIBLE if kind else Secrecy.LIKELY
    if last in ("key", "credential", "cookie"):
        return Secrecy.POSSIBLE if kind or is_variable else Secrecy.UNLIKELY
    return Secrecy.NONE


def is_secret_name(name: str) -> bool:
    """Whether some value under this name would be redacted."""
    return secrecy_of(name) is not Secrecy.NONE


def own_name_ending(text: str) -> str | None:
    """One of the user's own that is no ASCII word, so that nothing else shows where it begins."""
    for name in _odd_names:
        if text[-len(name) :].lower() == name and not text[-len(name) - 1 : -len(name)].isalpha():
            return text[-len(name) :]
    return None


def holds_own_name(text: str) -> bool:
    """Whether one of the user's own names occurs in it, however that is divided into words."""
    return any(map(text.lower().replace("-", "").replace("_", "").__contains__, own_names))


_WAYS_TO_SIGN_IN = late(
    r"(?i)oauth[\d.]*|password|api[-_ ]?key|(?:bearer|access)[-_ ]token|client_credentials|basic[-_ ]auth|no[-_]auth"
)
_SHORT_WORD = r"(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|[^\x00-\x7f]{1,12})"
_PLAIN = late(
    rf"""(?sx) .{{0,5}} | [\W_]+ | \s+[^\W\d]+ | <[^<>]{{1,40}}> | \$\{{?[A-Z_]+\}}? | \{{+[\w. ]{{1,40}}\}}+
    | 0x[\da-fA-F]{{40}} | \d{{1,5}}\.\d+ | [A-Z]{{2,6}}[-/.][A-Za-z]{{1,5}} | [a-z]{{1,3}}[A-Z]{{3,5}}
    | (?!(?i:basic|bearer|token|bot)\ |(?i:\S*(?:secret|passw)))\W?{_SHORT_WORD}(?:,?\ {_SHORT_WORD})*+\W{{0,2}}"""
)
_PATH = late(r"(?:~|\.{1,2})?/[\w. /@~+-]*|[A-Za-z]:[\\/].*|[~.]")
_ONE_WORD = late(r"[\w+/=.~:|-]{12,}", re.ASCII)
_RUN = late(r"[A-Za-z\d]{12,}")
_DIGEST = late(r"(?<![A-Za-z\d])(?:0x)?(?:[\da-f]{12,}|[\dA-F]{12,})(?![A-Za-z\d])")
_UUID = late(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_ID_OR_FILE = late(r"(?:call|toolu|msg|req|run|cus|user|file|thread)[_-].*|[\dA-Z]{26}|.*\.[a-z]{2,5}|.*://.*")
_LONGEST_LOOK = 512


def is_credential(secrecy: Secrecy, value: str) -> bool:
    value = value[:_LONGEST_LOOK]
    if secrecy is Secrecy.CERTAIN:
        return True
    if secrecy is Secrecy.UNLESS_PATH:
        return _PATH.fullmatch(value) is None
    if secrecy is Secrecy.LIKELY:
        return not (_PLAIN.fullmatch(value) or _WAYS_TO_SIGN_IN.fullmatch(value))
    if secrecy is Secrecy.NONE or not _ONE_WORD.fullmatch(value) or _ID_OR_FILE.fullmatch(value):
        return False
    if secrecy is Secrecy.UNLIKELY:
        return looks_generated(_DIGEST.sub("", value))
    return looks_generated(value) or _UUID.fullmatch(value) is not None


def looks_generated(value: str) -> bool:
    """Whether its letters, capitals and digits alternate faster than those of any name."""
    for run in _RUN.findall(value):
        parts = _WORD.findall(run)
        numbers = sum(map(str.isdigit, parts))
        if numbers >= 3 or (len(parts) * 3 >= len(run) and (numbers or len(run) >= 20)):
            return True
    return False


def add_names(names: Iterable[str]) -> None:
    """Under `agdbg run` they also reach the keeper of the program's output, and the processes that start later."""
    new = _learn(names)
    if new and (launch := os.environ.get("AGDBG_LAUNCH")):
        with contextlib.suppress(OSError):  # Without its folder, a launch keeps no output either.
            descriptor = os.open(Path(launch, _SHARED_FILE), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
                file.write("".join(f"{name}\n" for name in new))


def learn_names_of_launch(folder: Path) -> None:
    with contextlib.suppress(OSError):
        _learn((folder / _SHARED_FILE).read_text("utf-8", "replace").split("\n")[:-1])


def _learn(names: Iterable[str]) -> list[str]:
    new = [name for name in map(str.strip, names) if (bare := _normal(name).replace("_", "")) and bare not in own_names]
    for name in new:
        for spelling in {name, json.dumps(name)[1:-1]}:  # JSON may escape its letters.
            own_names.add(_normal(spelling).replace("_", ""))
            cues.append(folded(_normal(_BETWEEN_CAMEL_WORDS.sub("_", spelling)).rpartition("_")[2]))
            if not spelling.isascii() or not _normal(spelling).replace("_", "").isalnum():
                _odd_names.append(spelling.lower())
    if new:
        secrecy_of.cache_clear()
        for forget in on_new_names:
            forget()
    return new


_SHARED_FILE = "redact-names"
if "AGDBG_LAUNCH" in os.environ:
    learn_names_of_launch(Path(os.environ["AGDBG_LAUNCH"]))
add_names(os.environ.get("AGDBG_REDACT", "").split(","))
