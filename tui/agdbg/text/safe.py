"""Builds styled text from outside text. Nothing an agent wrote is ever parsed as markup."""

from rich.text import Text

from agent_hook.protocol.printable import printable


def styled(*pieces: str | Text | tuple[str, str]) -> Text:
    """One line from strings, `(string, style)` pairs and lines made earlier."""
    line = Text(no_wrap=True, end="")
    for piece in pieces:
        if isinstance(piece, Text):
            line.append_text(piece)
        else:
            text, style = (piece, "") if isinstance(piece, str) else piece
            line.append(printable(text), style or None)
    return line


def styled_lines(text: str, style: str = "") -> list[Text]:
    return [styled((line, style)) for line in text.split("\n")]
