"""Finds credentials by whole key name and by shape, and replaces only the match."""

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterable

from agent_hook.protocol.values import REDACTED

_NAMES = {
    "auth", "authorization", "authorizationtoken", "basicauth", "cookie", "cookies", "credentials", "idtoken",
    "passphrase", "proxyauthorization", "setcookie", "token",
    "defaultheaders", "extraheaders",  # Where a gateway's key goes, under a name of its own.
}  # fmt: skip
# `openaiApiKey` and `PGPASSWORD` are credentials. `next_page_token`, `eos_token` and `max_tokens` are not.
_TOKEN_KINDS = ("access", "api", "app", "auth", "bearer", "bot", "discord", "github", "gitlab", "hf", "jwt", "refresh",
                "session", "slack", "telegram")  # fmt: skip
_ENDINGS = ("apikey", "accesskey", "passwd", "password", "privatekey", "secret", "secretkey", "subscriptionkey",
            *(f"{kind}token" for kind in _TOKEN_KINDS))  # fmt: skip

# Where a word begins: also after a spelled-out `\n`, a colour code, a percent escape, or a letter that is not ASCII.
_START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt])|(?<=[\d\[]m)|(?<=%[0-9A-F]{2}))"
# Each pattern runs only on text that holds one of its cues, which halves the cost of a call.
_SHAPES = [
    (("sk-",), _START + r"(?P<secret>sk-(?=[a-z_-]{0,200}+[\dA-Z])[\w-]{16,})"),
    (("k_live_", "k_test_"), _START + r"(?P<secret>[sr]k_(?:live|test)_\w{16,})"),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), _START + r"(?P<secret>(?:gh[posu]|github_pat)_\w{20,})"),
    (("hf_", "gsk_", "lsv2_"), _START + r"(?P<secret>(?:hf_|gsk_|lsv2_\w\w_)[A-Za-z0-9]{30}\w*)"),
    (("xox",), _START + r"(?P<secret>xox[abprs]-[\w-]{10,})"),
    (("AKIA", "ASIA"), _START + r"(?P<secret>A[KS]IA[A-Z0-9]{16})(?![A-Za-z0-9_])"),
    (("AIza",), _START + r"(?P<secret>AIza[\w-]{35})"),
    (("eyJ",), "(?<!-)" + _START + r"(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})"),
    (("earer ",), _START + r"[Bb]earer (?P<secret>(?=[\w.~+/-]{0,64}[\d_-]|[\w.~+/-]{20})[\w.~+/-]{8,}=*)"),
    (("://",), r"://[^\s:/@]{0,256}:(?P<secret>[^\s/]{1,256})@"),
    (("://",), r"://(?P<secret>[\w-]{16,256})@"),
    (("ookie: ",), r"(?<![\w ] )\b[Cc]ookie: (?P<secret>[\w.-]{1,200}=(?:[^\r\n\"'\\]|(?<==)\"[^\r\n\"]*\")*)"),
    (("curl -",), r"(?<= -u )[\"']?[^\s:]{1,200}:(?P<secret>[^\s\"'\\]{1,256})"),
    (("PRIVATE KEY",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?P<secret>.+?)(?=-----END|\Z)"),
]
# Looking for one character is many times faster than for a word, so the cues are grouped by their rarest.
_RAREST_FIRST = "_/-:JKIxr"
_PATTERNS = [
    (character, [
        (cue, re.compile(pattern)) for cues, pattern in _SHAPES for cue in cues
        if character == next(each for each in _RAREST_FIRST if each in cue)
    ])
    for character in _RAREST_FIRST
]  # fmt: skip
SHORTEST_SECRET_TEXT = 9
on_new_names: list[Callable[[], object]] = []
"""What must forget which names it took for harmless."""

_NAME_BEFORE = re.compile(r"(?:\\[nrt]|\[[\d;]*m)?(?P<name>[\w-]*)\Z", re.ASCII)
_ENV_VALUE = re.compile(r"""=(?![\w.]+[(\[]["')A-Z]|[$\{])(?P<bare>[^\s"'\\=][^\s"'\\]*)""")
_ASSIGNED = re.compile(
    r"""(?x)
      (?:\\?["']\]?)?\ {0,8}(?::|==?)\ {0,8}b?
      (?:\\"(?P<escaped>[^"\\\n]+)|"(?P<double>(?:[^"\\\n]|\\.)+)|'(?P<single>[^'\n]+))
    | =(?P<bare>[^\s&"',;)(\[{=\\]++)(?![(\[])
    | \\?":\ ?(?P<number>\d{6,})
    | \\?":\ ?\{(?!\s*+(?:\Z|\\?"(?:type|anyOf|\$ref|title|description)\\?"))(?P<object>[^{}]{1,4000}+)(?:\}|\Z)
    | :\ {1,8}(?:Digest|OAuth|AWS4-[\w-]+)\ (?P<parameters>[^\r\n\\]+)
    | ["'],\ b?["'](?P<pair>[^"'\n]+)
    | (?::\ {1,8}|\ {1,8}=\ {1,8})(?i:(?:Basic|Bearer|Token|Bot|Api-?Key|Negotiate|NTLM)\ )?(?P<header>[^\s"']{6,})
    | \ (?P<flag>[^\s-]\S*)
    """
)
# Pydantic's complaint names a field on one line and quotes its value on the next.
_REJECTED = re.compile(r"(?<![\w-])(?P<name>[\w-]{1,64})\n  .{0,400}?input_value=(?P<secret>.{1,200}?), input_type=")
_NAMED_VALUE = re.compile(
    r"""(?i)(?:name|key)\\?["']: ?\\?["'](?P<name>[\w-]{1,64})\\?["'],\s{0,40}"""
    r"""\\?["']value\\?["']: ?\\?["'](?P<secret>[^"'\\\n]+)"""
)
_WORD_CUES = [cue for cues, _ in _SHAPES for cue in cues if " " not in cue and cue != "://"]
_UNFINISHED = re.compile(
    rf"(?:(?:{_START}[sr]?(?:{'|'.join(_WORD_CUES)})|[?&]key=)[\w.-]*|://[^\s/]+|earer [!-~]{{1,20}}"
    r"|(?<![\w-])(?P<name>[\w-]{1,64})(?::| =) (?:\w+ )?[!-~]{1,20})\Z"
)
_SCHEMES = ("Bearer", "Digest", "Negotiate", "ApiKey", "Api-Key", "AWS4-HMAC-SHA256")
"""Long enough to pass for the credential that follows them."""
_MOST_SUSPECTS = 100_000
"""Of one kind in one text. What lies beyond them is not searched, and so is not recorded either."""
_name_cues = {
    "k": ["key", "token", "cookie"], "cre": ["secret", "credentials"], "pass": ["passw", "passphrase"],
    "auth": ["auth", "authorization"], "_": ["headers"], "": [],
}  # fmt: skip
"""By a part that they share. The user's own go under the empty one."""


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").strip("_").removeprefix("x_")


def add_names(names: Iterable[str]) -> None:
    for name in filter(None, map(_normal, names)):
        if name.replace("_", "") not in _NAMES:
            _NAMES.add(name.replace("_", ""))
            _name_cues[""].append(name.rpartition("_")[2])
    is_secret_name.cache_clear()
    for forget in on_new_names:
        forget()


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    joined = _normal(name).replace("_", "")
    return joined in _NAMES or joined.endswith(_ENDINGS) or name.endswith("_TOKEN")


def labels_a_secret(label: object) -> bool:
    """Whether the item after this one, in a pair or a command line, is a credential."""
    name = label.decode("latin-1") if type(label) is bytes and len(label) < 64 else label
    if type(name) is not str or len(name) >= 64:
        return False
    return ("-" in name or name.lower() in ("authorization", "cookie")) and is_secret_name(name)


def redact(text: str) -> str:
    """`text` without credentials; the very same object when it holds none."""
    if len(text) < SHORTEST_SECRET_TEXT:
        return text
    spans: list[tuple[int, int]] = []
    for character, patterns in _PATTERNS:
        if character in text:
            for cue, pattern in patterns:
                if cue in text:
                    spans += _shaped_secrets(text, pattern)
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    for shared, cues in _name_cues.items():
        if shared in lower:
            for cue in cues:
                if cue in lower:
                    spans += _assigned_secrets(text, lower, cue)
    if "=" in text and "input_value=" in text:
        spans += [match.span("secret") for match in _REJECTED.finditer(text) if is_secret_name(match["name"])]
    if ("'" in text or '"' in text) and "value" in lower:
        spans += [match.span("secret") for match in _NAMED_VALUE.finditer(text) if is_secret_name(match["name"])]
    if not spans:
        return text
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _shaped_secrets(text: str, pattern: re.Pattern[str]) -> Iterable[tuple[int, int]]:
    for count, match in enumerate(pattern.finditer(text)):
        if count == _MOST_SUSPECTS:
            yield match.start("secret"), len(text)
            return
        yield match.span("secret")


def _assigned_secrets(text: str, lower: str, cue: str) -> Iterable[tuple[int, int]]:
    """The values in `api_key=…`, `"password": "…"`, `X-Api-Key: …` and `--token …`."""
    covered = 0
    # A bare space follows only a flag, so prose that mentions a key is passed over without a look at each mention.
    follows = r"[\\\"' :=]" if "--" in text and _flag_ending_in(cue).search(lower) else r"[\\\"']| {0,8}[:=]"
    for count, found in enumerate(re.finditer(rf"{re.escape(cue)}[a-z]{{0,3}}(?={follows})", lower)):
        if count == _MOST_SUSPECTS:
            yield found.end(), len(text)
            return
        value = _ASSIGNED.match(text, found.end()) if found.start() >= covered else None
        may_be_variable = found.start() >= covered and text[found.end()] == "=" and text[found.start()].isupper()
        if value is None and not may_be_variable:
            continue
        start = _NAME_BEFORE.search(text, max(0, found.start() - 40), found.end())
        name = start["name"] if start else ""
        before = text[max(0, found.end() - len(name) - 16) : found.end() - len(name)].rpartition("\n")[2]
        if may_be_variable and name.isupper() and before.rpartition("\\n")[2] in ("", "export "):
            value = _ENV_VALUE.match(text, found.end()) or value  # In a `.env` file, punctuation is part of it.
        if value is None or value.lastgroup is None:
            continue
        in_query = name == "key" and text[found.start() - 1] in "?&" and len(value[value.lastgroup]) >= 20
        is_own_line = not before.strip() and text[value.end() : value.end() + 1] in "\r\n"
        secret = value[value.lastgroup]
        if (is_secret_name(name) or in_query) and _reads_as_credential(name, value.lastgroup, secret, is_own_line):
            covered = value.end()
            yield value.span(value.lastgroup)


@functools.cache
def _flag_ending_in(cue: str) -> re.Pattern[str]:
    return re.compile(rf"--[\w-]{{0,40}}?{re.escape(cue)}[a-z]{{0,3}} ")


def _reads_as_credential(name: str, form: str, value: str, is_own_line: bool) -> bool:
    if form == "flag":
        return name.startswith("--")
    if form == "pair":
        return labels_a_secret(name)
    if form == "header":  # Prose ("the secret: patience") and annotations ("token: Optional[str]") look like headers.
        is_header = "-" in name or name.lower() == "authorization"
        is_code = value in (*_SCHEMES, name) or re.search(r"\w[(\[]|^\w+\.[a-z_]+$", value) is not None
        return not is_code and (is_header or is_own_line or any(character.isdigit() for character in value))
    return value not in ("None", "null", "True", "False", name)


def may_end_in_a_secret(text: str) -> bool:
    """Whether more text could turn the last word into a credential that `redact` does not know yet."""
    found = _UNFINISHED.search(text)
    return found is not None and text[-1] not in "\"',;" and (not found["name"] or is_secret_name(found["name"]))


def redact_command_line(argv: Iterable[str]) -> list[str]:
    words: list[str] = []
    for word in argv:
        after_flag = bool(words) and words[-1].startswith("--") and labels_a_secret(words[-1])
        words.append(REDACTED if after_flag else redact(os.fsencode(word).decode(errors="replace")))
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
        kept = self._LONGEST_WORD if after.endswith(REDACTED) else self._CONTEXT  # A credential may have many words.
        self._context = whole[key_start : key_start + self._CONTEXT] if in_key else whole[-kept:]
        shared = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, before, after)))
        return after[shared:]


add_names(os.environ.get("AGDBG_REDACT", "").split(","))
