"""Finds the values that text gives to a secret name: in JSON, YAML, XML, code, headers, URLs and command lines."""

import functools
import itertools
import re
import string
from collections.abc import Callable, Iterator

from agent_hook.capture.patterns import late
from agent_hook.capture.secret_names import Secrecy, is_credential, own_name_ending, secrecy_of

Span = tuple[int, int]
MOST_SUSPECTS = 100_000
"""Of one kind in one text. What lies beyond them is not searched, and so is not recorded either."""

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_ESCAPE = late(r"(?<=\\)[nrt]|(?<=[\[;])\d*m")
_ENV_VALUE = late(r"""=(?![\w.]+[(\[]["')A-Z]|[$\{])(?P<bare>[^\s"'\\=][^\s"'\\]*)""")
_CONNECTION_VALUE = late(r"""=(?:\{(?P<single>[^}\n]{1,400})|(?P<bare>[^\s;"'\\{][^;"'\\\n]{0,400}+(?=;|\Z)))""")
_ASSIGNED = late(
    r"""(?x)
      (?:\\?["']\]?|:\ (?:str|SecretStr)(?=\ =))?\ {0,8}(?::|==?|=>|:=)\ {0,8}(?:SecretStr\()?b?
      (?:\\"(?P<escaped>[^"\\\n]+)|"(?P<double>(?:[^"\\\n]|\\.)+)|'(?P<single>[^'\n]+))
    | (?:\\?["']:\ ?|(?:\ ?=\ ?|:\ )(?=[\s\[{(]{1,80}+(?:b?\\?["']|\d|sk-|\Z)))
      (?P<container>\{(?!\s*+\\?["'](?:type|anyOf|\$ref|title|description)\\?["'])|\[|\()(?!\s*+(?:[\]})]|\Z))
    | =(?P<bare>[^\s&"',;)(\[{=\\]++(?:=++(?!\w))?)(?![(\[])
    | \\?["']:\ ?(?P<number>\d+)
    | :\ {1,8}(?:Digest|OAuth|AWS4-[\w-]+)\ (?P<parameters>[^\r\n\\]+)
    | ["'],\ b?["'](?P<pair>[^"'\n]+)
    | (?::\ {1,8}|\ {1,8}=\ {1,8})(?P<scheme>(?i:Basic|Bearer|Token|Bot|Api-?Key|Negotiate|NTLM)\ )?
      (?P<header>[^\s"']{6,}|\d{3,5}\b)
    | :\ ?[|>]?-?\r?\n(?P<block>(?:(?:[ \t]|-\ )[^\n]{0,400}+\n?){1,32})
    | (?<=(?i:password)):(?P<tight>(?=[^\s"']{0,40}\d)[^\s"'\\:,;{<]{6,})
    | \ (?P<flag>[^\s-]\S*)
    """
)
_ELEMENT = late(
    r"""(?x) (?:\ [^<>\n]{1,300}+)?(?<!/)>
    (?: \s{0,40}+<!\[CDATA\[(?P<data>[^\]\n]{1,4000}+)
      | \s{0,40}+(?P<text>[^<\s](?:[^<\n]{0,4000}[^<\s])?)(?=\s{0,40}+<\\?/)
      | (?P<open>\w[^<\n]{0,200}+)(?=<?\Z)
      | \n\s{0,40}+(?P<line>(?=\w{0,40}\d)[^<\s]++)(?=\s*+<?\Z) )"""
)
_READS_ENVIRONMENT = late(r"""(?:getenv|environ\.get|\.setdefault)\(["']\Z""")
"""The second argument is then the variable's value, as a default."""
_OPENS_A_TAG = late(r"<(?:\w{1,12}:)?\Z")
_BRACKET_OR_STRING = late(
    r"""[\[\]{}()]|(?<=[\s\[{(,:])b?(?:\\"[^"\\\n]*+(?:\\")?|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)"""
)
_MEMBER = late(r"""(?<![\w+/=.~-])[\w+/=.~-]{12,}+(?!\\?["']?:)""")
_LOGPROB = late(r"""\\?["'],\s{0,40}\\?["']?(?:log_?prob|bytes)""")
_REFERENCE = late(
    r"(?:self|cls|this|args|config|settings|options|request|os|process)\.[A-Za-z_.]+|\$[A-Z_]+|(?:None|null|True|False)"
)
_VARIABLE = late(r"(?:[A-Za-z_]+\.)*+(?P<last>[a-z_]+|[A-Z_]+|(?P<type>(?:[A-Z][a-z]{2,}+)+))")
_NO_VALUE = late(r"\)+[:,]?\Z|\)*, | [%+] |(?:%s|:|\{\w*\}|\.\.\.|`)+\Z")
"""A blank in a template, or the code that follows a string which ends in a name."""
_SCHEMES = ("Bearer", "Digest", "Negotiate", "ApiKey", "Api-Key", "AWS4-HMAC-SHA256")
"""Long enough to pass for the credential that follows them."""

# Pydantic's complaint names a field on one line and quotes its value on the next.
REJECTED_CUE = b"input_value="
_REJECTED = late(r"(?<![\w-])(?P<name>[\w-]{1,64})\n  .{0,400}?input_value=(?P<secret>.{1,200}?), input_type=")
_NAMED_VALUE = late(
    r"""(?i)(?:name|key)(?:\\?["']: ?|=|: )\\?["']?(?P<name>[\w-]{1,64}+)\\?["']?,?\s{0,40}"""
    r"""\\?["']?value(?:(?:\\?["']: ?|=|: )\\?(["'])|: )(?P<secret>(?(2)[^"'\\\n]+|\S+))"""
)
_BEFORE_A_NAMED_VALUE = 80
_VALUE_FOLLOWS = late(rb"""[\w?-]{0,64}?\\?["']?,?\s{0,40}+\\?["']?value(?:\\?["']:|=\\?["']|: )""")
_NAME_ENDS = late(rb"""[a-z\d_-]{0,24}+(?:(?=[\\"'>\t\x1b%&]| {0,8}[:=]| [a-z:]{1,16}=\\?["'])|(?= )(?P<space>))""")
_IN_A_FLAG = late(rb"--[\w?-]{0,40}\Z")


def rejected_secrets(text: str) -> list[Span]:
    return _beside_their_names(_REJECTED.finditer(text))


def _beside_their_names(found: Iterator[re.Match[str]]) -> list[Span]:
    return [each.span("secret") for each in found if is_credential(secrecy_of(each["name"]), each["secret"].strip("'"))]


def before_values(lower: bytes, cue: bytes, places: list[int]) -> list[int]:
    """Leaves out the places where `named_secrets` is sure to find nothing, at a fraction of its cost."""
    return [
        found.pos
        for found in filter(None, map(_may_have_value(len(cue)), itertools.repeat(lower), places))
        if not found.lastgroup or b"--" in lower[max(0, found.pos - 42) : found.pos]
    ]


@functools.cache
def _may_have_value(cue_length: int) -> Callable[[bytes, int], re.Match[bytes] | None]:
    value = rb"""[\w?-]{0,69}+(?:(?<=value)|\\?["']?,?\s{0,40}+\\?["']?value)"""
    return re.compile(b"%b|(?s:.{%d})%b" % (value, cue_length, _NAME_ENDS.pattern)).match


def named_secrets(text: str, lower: bytes, cue: bytes, places: list[int]) -> Iterator[Span]:
    """The values of the names that hold `cue` at these places."""
    ends, searched = [0], 0
    for place in places:
        if place >= searched and (value := _VALUE_FOLLOWS.match(lower, place)):
            searched = text.find("\n", value.end()) + 1 or len(text)
            yield from _beside_their_names(_NAMED_VALUE.finditer(text, max(0, place - _BEFORE_A_NAMED_VALUE), searched))
        ending = _NAME_ENDS.match(lower, place + len(cue))
        # A bare space follows only a flag, so prose that mentions a key is passed over without a closer look.
        if ending and place >= ends[-1] and (not ending.lastgroup or _IN_A_FLAG.search(lower, place - 42, place)):
            ends.append(ending.end())
    if len(ends) > 1:
        yield from _assigned_secrets(text, ends[1:])


def _assigned_secrets(text: str, ends_of_names: list[int]) -> Iterator[Span]:
    """The values in `api_key=…`, `"password": "…"`, `X-Api-Key: …`, `<secret>…` and `--token …`."""
    covered = searched = 0
    for count, end in enumerate(ends_of_names):
        if count == MOST_SUSPECTS:
            yield end, len(text)
            return
        if end <= covered:
            continue
        name = _name_ending_at(text, end)
        if not (secrecy := secrecy_of(name)):
            continue
        before = text[max(0, end - len(name) - 16) : end - len(name)].rpartition("\n")[2]
        value = _value_after(text, end, name, before)
        if value is None or (form := value.lastgroup) is None:
            continue
        if name == "key" and before.endswith(("?", "&")) and len(value[form]) >= 20:
            secrecy = Secrecy.CERTAIN
        elif secrecy is Secrecy.UNLIKELY and secrecy_of(before + name) is Secrecy.CERTAIN:  # As in `API key: …`.
            secrecy = Secrecy.POSSIBLE
        if form not in ("container", "block"):
            if _reads_as_credential(name, secrecy, value, before):
                covered = value.end()
                yield value.span(form)
        elif form == "container" and _is_secret_throughout(name, secrecy, value):
            contents = _contents(text, value.end())
            covered = contents[-1][1]
            yield from ((first, last) for first, last in contents if first < last)
        elif end >= searched and (form == "container" or not before.strip(" -")):
            searched = _contents(text, value.end())[-1][1] if form == "container" else _end_of_block(value, before)
            members = _MEMBER.finditer(text, value.start(form), searched)
            yield from (each.span() for each in members if is_credential(min(secrecy, Secrecy.POSSIBLE), each[0]))


def _name_ending_at(text: str, end: int) -> str:
    """Without the letters of a spelled-out `\\n` or a colour code that comes just before it."""
    first = max(0, end - 64)
    if own := own_name_ending(text[first:end]):
        return own
    start = first + len(text[first:end].rstrip(_NAME_CHARACTERS))
    escape = _ESCAPE.match(text, start, end)
    return text[escape.end() if escape else start : end]


def _value_after(text: str, end: int, name: str, before: str) -> re.Match[str] | None:
    if "<" in before and _OPENS_A_TAG.search(before):
        return _ELEMENT.match(text, end)
    whole = None
    if name.isupper() and before.rpartition("\\n")[2] in ("", "export "):  # In a `.env` file, punctuation is data.
        whole = _ENV_VALUE.match(text, end)
    elif before.endswith(";"):
        whole = _CONNECTION_VALUE.match(text, end)
    return whole or _ASSIGNED.match(text, end)


def _is_secret_throughout(name: str, secrecy: Secrecy, opening: re.Match[str]) -> bool:
    if name.endswith("headers"):  # Code that builds headers is common, and a key in it has a name of its own.
        return "=" not in opening[0]
    return secrecy >= Secrecy.UNLESS_PATH or (name == "auth" and opening["container"] != "{")


def _contents(text: str, start: int) -> list[Span]:
    """Of the container that opens before `start`. Brackets left open are kept, so a stream's next piece finds them."""
    starts = [start]
    for found in _BRACKET_OR_STRING.finditer(text, start):
        if found[0] in "[{(":
            starts.append(found.end())
        elif found[0] in "]})" and starts.pop() == start:
            return [(start, found.start())]
    return list(zip(starts, [*(each - 1 for each in starts[1:]), len(text)], strict=True))


def _end_of_block(value: re.Match[str], indent: str) -> int:
    sibling = re.search(rf"(?m)^ {{0,{len(indent)}}}[^\s-]", value["block"])
    return value.start("block") + sibling.start() if sibling else value.end()


def _reads_as_credential(name: str, secrecy: Secrecy, found: re.Match[str], before: str) -> bool:
    form, text = found.lastgroup or "", found.string
    value = found[form]
    if not is_credential(secrecy, value) and not (form == "header" and found["scheme"] and secrecy >= Secrecy.LIKELY):
        return False
    if _NO_VALUE.match(value):
        return False
    if form == "flag":
        return name.startswith("--")
    if form == "pair":
        is_next_name = _VARIABLE.fullmatch(value.replace("-", "_")) and secrecy_of(value) >= Secrecy.LIKELY
        return (is_label(name) or _READS_ENVIRONMENT.search(before) is not None) and not is_next_name
    if form == "header":  # Prose ("the secret: patience") and annotations ("token: Optional[str]") look like headers.
        is_header = "-" in name or name.lower() == "authorization"
        is_own_line = not before.strip() and text[found.end() : found.end() + 1] in "\r\n"
        is_code = value in _SCHEMES or re.search(r"\w[(\[]|^\w+\.[a-z_]+$", value) is not None
        if is_code or _is_reference(value.rstrip(",;):"), name, secrecy, is_in_call=value[-1] in ",)"):
            return False
        return is_header or is_own_line or any(character.isdigit() for character in value)
    if form == "bare":
        is_in_call = text.startswith((")", ",\n", ", "), found.end())
        return not _is_reference(value.rstrip("`"), name, secrecy, is_in_call=is_in_call)
    if name == "token" and _LOGPROB.match(text, found.end()):
        return False
    return value not in ("None", "null", "True", "False", name)


def _is_reference(value: str, name: str, secrecy: Secrecy, *, is_in_call: bool) -> bool:
    """Whether code says where the credential is, as `auth=self.auth` does."""
    if value == name or _REFERENCE.fullmatch(value):
        return True
    variable = _VARIABLE.fullmatch(value)
    if variable is None:
        return False
    is_ambiguous, names_a_secret = secrecy < Secrecy.UNLESS_PATH, bool(secrecy_of(variable["last"]))
    if "." in value:
        return is_ambiguous or names_a_secret
    # `password=secret` may well be a password, and so may `password=my_password` outside a call.
    return names_a_secret and (is_ambiguous or is_in_call) and ("_" in value or variable["type"] is not None)


def is_label(name: str) -> bool:
    """Whether it is spelled as a header or a flag, whose value is the next item."""
    return "-" in name or name.lower() in ("authorization", "cookie")
