"""A program's output keeps its colours. Every other escape sequence, and every control character, is dropped."""

import re

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from agent_hook.protocol.printable import printable

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}m")
_ESCAPE = re.compile(
    r"\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?"  # Strings, such as titles and links.
    r"|\x1b\[[0-?]*[ -/]*[@-~]?"
    r"|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
_ALWAYS = Style(blink=False, blink2=False, conceal=False)


def coloured(line: str, style: Style) -> tuple[Text, Style]:
    """The line, which begins in `style`, and the style that it ends in. A carriage return starts it afresh."""
    decoder, text = AnsiDecoder(), Text(no_wrap=True, end="")
    decoder.style = style
    for piece in line.removesuffix("\r").split("\r"):
        colours_only = _ESCAPE.sub(lambda found: found[0] if _COLOUR.fullmatch(found[0]) else "", piece)
        text = decoder.decode_line("\x1b".join(map(printable, colours_only.split("\x1b"))))
    if text.spans:
        text.stylize(_ALWAYS)
    return text, decoder.style
