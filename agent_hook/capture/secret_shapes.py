"""Credentials that need no name: vendors' keys, and those that have a fixed place in a URL or a header."""

import bisect
import re
from collections.abc import Iterator

from agent_hook.capture.patterns import late

# Where a word begins: also after a spelled-out `\n`, a colour code, a percent escape, or a letter that is not ASCII.
_START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt])|(?<=[\d\[]m)|(?<=%[0-9A-F]{2}))"
_VENDORS = (
    "tvly-", "xai-", "pplx-", "nvapi-", "glpat-", "csk-", "fc-", "pypi-", "xapp-", "GOCSPX-",
    "r8_", "sk_", "pcsk_", "npm_", "whsec_", "ghr_", "shpat_", "shpss_", "dop_v1_", "sbp_", "sb_secret_", "ntn_",
    "lin_api_", "fw_", "jina_", "e2b_", "dckr_pat_", "tgp_v1_", "apify_api_",
)  # fmt: skip
# A package or a variable may begin as a key does, but has no long stretch of letters mixed with digits or capitals.
_RANDOM_REST = r"(?=[\w-]{0,40}?(?=[a-z]{0,15}[\dA-Z])[A-Za-z\d]{16})[\w-]{20,}"
_SHAPES = [
    (("sk-",), _START + r"(?P<secret>sk-(?=[a-z_-]{0,200}+[\dA-Z])[\w-]{16,})"),
    (("sk_live_", "sk_test_", "rk_live_", "rk_test_"), _START + r"(?P<secret>[sr]k_(?:live|test)_\w{16,})"),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), _START + r"(?P<secret>(?:gh[posu]|github_pat)_\w{20,})"),
    (("hf_", "gsk_", "lsv2_"), _START + r"(?P<secret>(?:hf_|gsk_|lsv2_\w\w_)[A-Za-z0-9]{30}\w*)"),
    *(((prefix,), rf"{_START}(?P<secret>{prefix}{_RANDOM_REST})") for prefix in _VENDORS),
    (("mysql",), r"""mysql\w{0,8}(?: [^\s|;&]{1,200}+){0,12}? -p["']?(?P<secret>[^\s"'\\$]{1,256})"""),
    (("xox",), _START + r"(?P<secret>xox[abprs]-[\w-]{10,})"),
    (("AKIA", "ASIA"), _START + r"(?P<secret>A[KS]IA[A-Z0-9]{16})(?![A-Za-z0-9_])"),
    (("AIza",), _START + r"(?P<secret>AIza[\w-]{35})"),
    (("SG.", "ya29."), _START + r"(?P<secret>(?:SG|ya29)\.(?=[\w-]{0,40}\d)[\w-]{20,}+(?:\.[\w-]+)*)"),
    (("eyJ",), "(?<!-)" + _START + r"(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})"),
    (("bearer ",), _START + r"[Bb]earer (?P<secret>(?=[\w.~+/-]{0,64}[\d_-]|[\w.~+/-]{20})[\w.~+/-]{8,}=*)"),
    (("://",), r"://[^\s:/@]{0,256}:(?P<secret>[^\s/]{1,256})@"),
    (("://",), r"://(?P<secret>[\w-]{16,256})@"),
    (("/bot",), r"/bot\d{6,12}(?::|%3A)(?P<secret>[\w-]{30,})"),
    ((":AA",), r"(?<=\d{8}):(?P<secret>AA[\w-]{30,})"),
    (("hooks.slack.com/",), r"hooks\.slack\.com/\w{1,20}/\w{1,20}/\w{1,20}/(?P<secret>[\w/]{16,})"),
    (("/webhooks/",), r"/webhooks/\d{10,24}/(?P<secret>[\w-]{30,})"),
    (
        ("sig=", "signature=", "code=", "key="),
        r"(?:(?<=[?&;])(?:sig|code|key)|(?:(?<=[?&;])|(?<=[?&;]X-\w{3}-)|(?<=[?&;]X-\w{4}-))[Ss]ignature)="
        r"(?P<secret>(?=[\w%.~+/-]{0,40}\d)[\w%.~+/-]{20,}=*)",
    ),
    (("cookie: ",), r"(?<![\w ] )\b[Cc]ookie: (?P<secret>[\w.-]{1,200}=(?:[^\r\n\"'\\]|(?<==)\"[^\r\n\"]*\")*)"),
    (("-----BEGIN",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<secret>.+?)(?=-----END|\Z)"),
]
"""Each pattern, after the words with which a match of it can begin."""
_CURL = b"curl -"
_CURL_USER = late(r""" (?:-u|--user) ["']?[^\s:]{1,200}:(?P<secret>[^\s"'\\]{1,256})""")
_SHARED_CUES = ("sk-", "sk_", "key", "secret", "cookie", "shp")
"""A word that holds one of these is found by it, which keeps the cues few."""
_ENCODED_MARGIN = 256
_ENCODED = re.compile(r"[A-Za-z0-9_-]{512}|[A-Za-z0-9+/]{512}")
_MEDIA_STARTS = "iVBORw0KGg|[/_]9j[/_]|R0lGOD|UklGR|JVBERi0|SUQz|[/_]{2}u|T2dnUw|ZkxhQ|GkXfo|GZ0eX|UEsDB|gAAAAA"
"""PNG, JPEG, GIF, WebP and WAV, PDF, MP3 in two forms, Ogg, FLAC, WebM, MP4, ZIP, and OpenAI's encrypted reasoning."""
_MEDIA = late(rf"(?:{_MEDIA_STARTS})[A-Za-z0-9+/_-]{{256,}}+")


def _by_cue() -> dict[bytes, list[tuple[int, bytes, re.Pattern[str]]]]:
    rules: dict[bytes, list[tuple[int, bytes, re.Pattern[str]]]] = {_CURL: []}
    for words, pattern in _SHAPES:
        for word in map(str.lower, words):
            cue = next((each for each in _SHARED_CUES if each in word), word)
            rules.setdefault(cue.encode(), []).append((word.index(cue), word.encode(), late(pattern)))
    return rules


RULES = _by_cue()
"""For each cue: how far before it a word begins, that word, and its pattern."""
_AMONG_WORDS = (b"mysql", b"cookie: ", b"-----begin")
"""After any other word comes a credential of eight characters or more, with no space in it."""


def sequel_of(cue: bytes) -> bytes:
    """What follows the cue wherever a shape matches."""
    if cue == b"://":
        return b"[^ /@]*+@"
    return b"|".join(
        re.escape(word[lead + len(cue) :]) + (b"" if word in _AMONG_WORDS else b"[^ ]{8}")
        for lead, word, _ in RULES[cue]
    )


def shaped_secrets(text: str, lower: bytes, cue: bytes, places: list[int]) -> Iterator[tuple[int, int]]:
    if cue == _CURL:
        yield from (each.span("secret") for each in _CURL_USER.finditer(text))
    media: list[tuple[int, int]] | None = None
    for lead, word, pattern in RULES[cue]:
        covered = lead
        for place in places:
            if place >= covered and lower.startswith(word, place - lead):
                if _ENCODED.fullmatch(text, max(0, place - _ENCODED_MARGIN), place + _ENCODED_MARGIN):
                    media = [each.span() for each in _MEDIA.finditer(text)] if media is None else media
                    if _is_in_media(media, place):
                        continue
                found = pattern.match(text, place - lead)
                if found:
                    covered = found.end() + lead
                    yield found.span("secret")


def _is_in_media(spans: list[tuple[int, int]], place: int) -> bool:
    """A megabyte of base64 spells the start of some key by chance, and an image that lost that part would be broken."""
    earlier = bisect.bisect(spans, (place, 0))
    return earlier > 0 and place < spans[earlier - 1][1]


UNFINISHED = re.compile(rf"(?:{_START}(?:eyJ|A[KS]IA)[\w.-]*|://[^\s/]+)\Z")
"""The start of a credential that more letters alone would not complete."""
