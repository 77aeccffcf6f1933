"""A message's Markdown as styled lines. It stays text: a link is spelled out, and a tag or an escape is shown."""

import io

from rich.console import Console
from rich.markdown import Markdown
from rich.theme import Theme

from agdbg.text.document import Line
from agdbg.text.safe import styled
from agdbg.text.values import text_lines
from agent_hook.protocol.printable import printable

_LONGEST_RENDERED = 20_000
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})


def markdown_lines(text: str, width: int, indent: int) -> list[Line]:
    if len(text) > _LONGEST_RENDERED:
        return list(text_lines(text, indent))
    source = "\n".join(printable(line.removesuffix("\r")) for line in text.split("\n"))
    document = Markdown(source, code_theme="ansi_dark", justify="left", hyperlinks=False)
    # Rich would leave tags out, and join lines that a prompt means to keep apart.
    for token in document.parsed:
        token.type = "code_block" if token.type == "html_block" else token.type
        for child in token.children or ():
            child.type = {"html_inline": "text", "softbreak": "hardbreak"}.get(child.type, child.type)
    console = Console(file=io.StringIO(), width=max(20, width - indent), theme=_THEME)
    lines: list[Line] = []
    for segments in console.render_lines(document, pad=False):
        line = styled()
        for segment in segments:
            line.append(printable(segment.text), segment.style and segment.style.update_link(None))
        line.rstrip()
        lines += [Line(line, indent=indent)] if line or (lines and lines[-1].text) else []
    return lines[:-1] if lines and not lines[-1].text else lines or list(text_lines(text, indent))
