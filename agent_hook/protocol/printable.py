"""The one function that all outside text passes on its way to a terminal."""

import re

_PICTURES = {code: chr(0x2400 + code) for code in range(0x20)} | {0x7F: "␡", 0x09: "    ", 0x0A: "⏎"}
# Controls, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """One line that a terminal shows as it is, and cannot take for a command."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: _PICTURES.get(ord(match[0])) or f"\\u{ord(match[0]):04x}", text)
