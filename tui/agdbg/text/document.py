"""Lines of text that are wrapped all at once, but highlighted only when they are shown."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from agdbg.text.safe import styled
from agent_hook.protocol.printable import printable

_LONGEST_HIGHLIGHTED = 4000
_MOST_LINES_HIGHLIGHTED = 10_000
_TOKEN_STYLES = {
    token.String: "green", token.Number: "cyan", token.Keyword: "magenta", token.Name.Tag: "blue",
    token.Name.Function: "blue", token.Name.Builtin: "cyan", token.Comment: "dim", token.Error: "magenta",
    token.Generic.Inserted: "green", token.Generic.Deleted: "red", token.Generic.Error: "red",
    token.Generic.Subheading: "cyan", token.Generic.Traceback: "dim", token.Operator.Word: "magenta",
}  # fmt: skip


@dataclass(slots=True)
class Line:
    text: str | Text
    style: str = ""
    indent: int = 0
    lexer: str | None = None
    label: str = ""
    label_width: int = 0
    hang: int = 0
    """How far its later rows are indented, when it has no label to line them up with."""
    is_rule: bool = False
    """A heading, drawn across the pane."""
    is_anchor: bool = False
    """The pane opens scrolled to this line."""
    _wrapped: tuple[int, list[tuple[int, int]]] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def _prefix(self) -> str:
        return f"{self.label:<{self.label_width}}  " if self.label else ""

    @property
    def plain(self) -> str:
        return printable(self._prefix + (self.text if isinstance(self.text, str) else self.text.plain))

    def highlighted(self) -> Text:
        body = self.text
        if isinstance(body, str):
            lexer = self.lexer if len(body) <= _LONGEST_HIGHLIGHTED else None
            body = highlight(body, lexer) if lexer else styled((body, self.style))
        return styled((self._prefix, "blue"), body)

    def wrap(self, width: int) -> list[tuple[int, int]]:
        """Where each row of this line starts and ends in `plain`."""
        if self._wrapped is None or self._wrapped[0] != width:
            self._wrapped = width, list(self._spans(width))
        return self._wrapped[1]

    def _spans(self, width: int) -> Iterator[tuple[int, int]]:
        text, start, room = self.plain, 0, max(8, width - self.indent)
        while not self.is_rule and (len(text) - start > room or cell_len(text[start:]) > room):
            fits = text[start : start + room]
            end = start + (room if fits.isascii() else max(1, len(set_cell_size(fits, room).rstrip())))
            space = text.rfind(" ", start + room // 2, end)
            end = space + 1 if space > 0 else end
            yield start, end
            start, room = end, max(8, width - self.indent - self._hang(width))
        yield start, len(text)

    def _hang(self, width: int) -> int:
        return self.hang or (len(self._prefix) if len(self._prefix) < width // 2 else 2)

    def row(self, start: int, end: int, width: int) -> Text:
        if self.is_rule:
            title = styled(("── ", "dim"), self.highlighted(), " ")
            return styled(title, ("─" * max(0, width - title.cell_len), "dim"))
        margin = " " * (self.indent + (self._hang(width) if start else 0))
        if isinstance(self.text, str) and len(self.text) > _LONGEST_HIGHLIGHTED:
            return styled(margin, (_plain_of(self.text, self._prefix)[start:end], self.style))
        return styled(margin, self.highlighted()[start:end])

    def whole(self) -> Text:
        return self.row(0, len(self.plain), 0)


@functools.lru_cache(maxsize=8)
def _plain_of(text: str, prefix: str) -> str:
    return printable(prefix + text)


def rule(title: str | Text, style: str = "bold", *, is_anchor: bool = False) -> Line:
    return Line(title, style, is_rule=True, is_anchor=is_anchor)


@functools.cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name)


def highlight(text: str, lexer: str = "json") -> Text:
    return _with_colours(styled(text), lexer)


def highlight_file(lines: list[str]) -> list[Text]:
    """As one piece of Python, since a string may span many lines."""
    whole = Text("\n").join(map(styled, lines))
    whole = _with_colours(whole, "python") if len(lines) <= _MOST_LINES_HIGHLIGHTED else whole
    return list(whole.split(allow_blank=True)) if lines else []


def _with_colours(line: Text, lexer: str) -> Text:
    text = line.plain
    for start, kind, piece in _lexer(lexer).get_tokens_unprocessed(text + "\n"):
        style = next((_TOKEN_STYLES[each] for each in reversed(kind.split()) if each in _TOKEN_STYLES), None)
        if kind is token.Error and piece.startswith('"'):  # A string that was cut short.
            style = _TOKEN_STYLES[token.String]
        if style:
            line.stylize(style, start, start + len(piece))
    return line
