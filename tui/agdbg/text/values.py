"""Captured values on one line, and as indented lines to read."""

import json
from collections.abc import Iterator

from rich.text import Text

from agdbg.text import units
from agdbg.text.document import Line, highlight
from agdbg.text.safe import styled
from agent_hook.protocol.conversation import ENCODED_DATA
from agent_hook.protocol.values import ABSENT, Json, children, is_object, tag_of, untyped

_FITS_A_LINE = 56
_FITS_A_REPLY = 100
_MOST_CHARACTERS_SHOWN = 1_000_000
_LEXERS_BY_NAME = {
    "sql": "sql", "code": "python", "python": "python", "command": "bash", "cmd": "bash", "diff": "diff",
    "patch": "diff", "html": "html", "xml": "xml", "yaml": "yaml", "traceback": "pytb",
}  # fmt: skip
_LEXERS_BY_START = (("Traceback (most", "pytb"), ("diff --git", "diff"), ("SELECT ", "sql"), ("<?xml", "xml"))


def preview(value: Json, width: int = 80) -> str:
    """At most `width` characters, made without reading more of the value than that."""
    text = ""
    for piece in _pieces(value, width):
        text += piece
        if len(text) > width:
            return text[: width - 1] + "…"
    return text


def preview_arguments(args: dict[str, Json], width: int = 80) -> str:
    text = ", ".join(f"{name}={preview(value, width)}" for name, value in list(args.items())[:width])
    return text if len(text) <= width else text[: width - 1] + "…"


def _pieces(value: Json, width: int) -> Iterator[str]:
    if value is ABSENT:
        yield "(absent)"
    elif isinstance(value, str):
        yield _describe_encoded(value) or json.dumps(value[: width + 1], ensure_ascii=False)
    elif tag_of(value):
        yield _describe_tagged(value, width)
    elif isinstance(value, dict | list):
        yield "{" if isinstance(value, dict) else "["
        for position, (key, child) in enumerate(children(value)):
            yield ", " if position else ""
            yield f"{json.dumps(key[:width], ensure_ascii=False)}: " if isinstance(key, str) else ""
            yield from _pieces(child, width)
        yield "}" if isinstance(value, dict) else "]"
    else:
        yield json.dumps(value)


def _describe_encoded(text: str) -> str | None:
    encoded = ENCODED_DATA.match(text)
    if encoded is None or not (encoded["type"] or len(set(text[:1024])) > 16):
        return None
    return f"<{encoded['type'] or 'base64'}, {units.size(len(text) * 3 // 4)}>"


def _describe_tagged(value: dict[str, Json], width: int) -> str:
    tag, kind, inner = tag_of(value), value.get("type"), value.get("value")
    if tag != "typed":
        detail = {"cycle": "that contains itself", "lost": "lost from the recording"}.get(str(tag), value.get("text"))
        if tag == "cut":
            detail = f"cut: {value.get('size')} not captured"
        return f"<{kind} {detail}>" if detail else f"<{kind}>"
    if kind in ("int", "float"):
        return str(inner)
    if kind == "base64":
        return f"<bytes, {units.size(len(str(inner)) * 3 // 4)}>"
    if kind == "set" and inner:
        return "{" + preview(inner, width + 2)[1:-1] + "}"
    return f"b{preview(inner, width)}" if kind == "bytes" else f"{kind}({preview(inner, width)})"


def embedded_json(value: Json) -> Json:
    """The object or array that a string spells, as tool results and arguments often do; else `ABSENT`."""
    if isinstance(value, str) and value[:1] in ("{", "[") and len(value) < _MOST_CHARACTERS_SHOWN:
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return ABSENT


def text_lines(text: str, indent: int, style: str = "", name: str = "") -> Iterator[Line]:
    if encoded := _describe_encoded(text):
        yield Line(encoded, indent=indent, lexer="json")
        return
    by_start = next((lexer for start, lexer in _LEXERS_BY_START if text.startswith(start)), None)
    lexer = None if style else by_start or _LEXERS_BY_NAME.get(name.lower())
    for line in text[:_MOST_CHARACTERS_SHOWN].rstrip("\n").split("\n"):
        yield Line(line.removesuffix("\r"), indent=indent, style=style, lexer=lexer)
    if len(text) > _MOST_CHARACTERS_SHOWN:
        yield Line(f"… {units.size(len(text) - _MOST_CHARACTERS_SHOWN)} more; copy it to read it all", "dim", indent)


def value_lines(label: str, value: Json, indent: int = 0, label_width: int = 0) -> Iterator[Line]:
    short = preview(value, _FITS_A_LINE + 1)
    is_text = isinstance(value, str) and not _describe_encoded(value)
    nested = isinstance(value, list) or is_object(value)
    parsed = embedded_json(value)
    if parsed is not ABSENT and parsed and indent < 40:
        yield Line("JSON text", "dim", indent, label=label, label_width=label_width)
        yield from member_lines(parsed, indent + 2)
    elif (is_text and ("\n" in value or len(short) > _FITS_A_LINE)) or (nested and len(short) > _FITS_A_LINE):
        yield from [Line("", indent=indent, label=label)] if label else []
        inner = indent + (2 if label else 0)
        yield from text_lines(value, inner, name=label) if is_text else member_lines(value, inner)
    else:
        yield Line(preview(value, 400), indent=indent, lexer="json", label=label, label_width=label_width)


def member_lines(value: Json, indent: int = 0) -> Iterator[Line]:
    labels = [(key if isinstance(key, str) else f"[{key}]", child) for key, child in children(value)]
    width = min(30, max((len(label) for label, _ in labels), default=0))
    for label, child in labels:
        yield from value_lines(label or '""', child, indent, width)


def without_nulls(value: Json) -> Json:
    """Providers' and frameworks' messages are mostly fields that are not set."""
    if is_object(value):
        return {key: without_nulls(child) for key, child in value.items() if child not in (None, [], {})}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def value_reply(value: Json) -> list[Text]:
    """All of it, on one line if it fits."""
    short = preview(value, _FITS_A_REPLY + 1)
    if len(short) <= _FITS_A_REPLY:
        return [highlight(short)]
    lines = as_plain_text(value).split("\n")
    return [styled(line) if isinstance(value, str) or len(lines) > 500 else highlight(line) for line in lines]


def sent_to_copy(text: str) -> str:
    """No terminal answers whether it has copied, and some, such as macOS's own, never do copy."""
    return f"sent {units.plural(len(text), 'character')} to the terminal, which copies them if it has OSC 52"


def as_plain_text(value: Json) -> str:
    """For the clipboard and the editor: a string as it is, anything else as JSON."""
    value = untyped(value)
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
