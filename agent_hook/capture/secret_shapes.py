"""Credentials that need no name: vendors' keys, and those that have a fixed place in a URL or a header."""

import re
from collections.abc import Callable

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
    (("xox",), _START + r"(?P<secret>xox[abprs]-[\w-]{10,})"),
    (("AKIA", "ASIA"), _START + r"(?P<secret>A[KS]IA[A-Z0-9]{16})(?![A-Za-z0-9_])"),
    (("AIza",), _START + r"(?P<secret>AIza[\w-]{35})"),
    (("SG.", "ya29."), _START + r"(?P<secret>(?:SG|ya29)\.(?=[\w-]{0,40}\d)[\w-]{20,}+(?:\.[\w-]+)*)"),
    (("eyJ",), "(?<!-)" + _START + r"(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})"),
    (("earer ",), _START + r"[Bb]earer (?P<secret>(?=[\w.~+/-]{0,64}[\d_-]|[\w.~+/-]{20})[\w.~+/-]{8,}=*)"),
    (("://",), r"://[^\s:/@]{0,256}:(?P<secret>[^\s/]{1,256})@"),
    (("://",), r"://(?P<secret>[\w-]{16,256})@"),
    (("/bot",), r"/bot\d{6,12}(?::|%3A)(?P<secret>[\w-]{30,})"),
    ((":AA",), r"(?<=\d{8}):(?P<secret>AA[\w-]{30,})"),
    (("hooks.slack.com/",), r"hooks\.slack\.com/\w{1,20}/\w{1,20}/\w{1,20}/(?P<secret>[\w/]{16,})"),
    (("/webhooks/",), r"/webhooks/\d{10,24}/(?P<secret>[\w-]{30,})"),
    (
        ("sig=", "ignature=", "code=", "?key=", "&key="),
        r"[?&;](?:sig|(?:X-\w{3,4}-)?[Ss]ignature|code|key)=(?P<secret>(?=[\w%.~+/-]{0,40}\d)[\w%.~+/-]{20,}=*)",
    ),
    (("ookie: ",), r"(?<![\w ] )\b[Cc]ookie: (?P<secret>[\w.-]{1,200}=(?:[^\r\n\"'\\]|(?<==)\"[^\r\n\"]*\")*)"),
    (("curl -",), r"(?:(?<= -u )|(?<= --user ))[\"']?[^\s:]{1,200}:(?P<secret>[^\s\"'\\]{1,256})"),
    (("PRIVATE KEY",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?P<secret>.+?)(?=-----END|\Z)"),
]
# Looking for one character is many times faster than for a word, so the cues are grouped by their rarest.
_RAREST_FIRST = "_/=-:.JKIxr"


def _group(character: str) -> tuple[str, Callable[[str], object] | None, list[tuple[str, str]]]:
    """The many keys that begin with a word and `_` or `-` are first looked for all at once."""
    patterns = [
        (cue, pattern) for cues, pattern in _SHAPES for cue in cues
        if character == next(each for each in _RAREST_FIRST if each in cue.removesuffix(" -"))
    ]  # fmt: skip
    if character not in "_-":
        return character, None, patterns
    endings = "|".join(sorted({cue.partition(character)[0][-2:] for cue, _ in patterns}))
    return character, re.compile(rf"{character}(?<=(?:{endings}).)[\w-]{{16}}").search, patterns


PATTERNS = [_group(character) for character in _RAREST_FIRST]
"""Each pattern runs only on text that holds one of its cues, and is compiled when it first does."""

UNFINISHED = re.compile(rf"(?:{_START}(?:eyJ|A[KS]IA)[\w.-]*|://[^\s/]+)\Z")
"""The start of a credential that more letters alone would not complete."""
