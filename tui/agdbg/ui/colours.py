"""The themes, and their colours for the eight ANSI names. All text is styled with those, as `exec` and `log` are."""

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme


def _theme(colours: list[int], grey: int, background: int, foreground: int) -> TerminalTheme:
    *normal, bright_black = [(colour >> 16, colour >> 8 & 255, colour & 255) for colour in (*colours, grey)]
    return TerminalTheme(normal[background], normal[foreground], normal, [bright_black, *normal[1:]])


_BLACK, _WHITE = 0, 7
DARK = _theme(
    [0x121212, 0xF07178, 0x9ECE6A, 0xE5C07B, 0x7AA2F7, 0xC792EA, 0x5CCFE6, 0xD8DEE9], 0x666C78, _BLACK, _WHITE
)
LIGHT = _theme(
    [0x1C1C1C, 0xB3261E, 0x2E6B1F, 0x8A5A00, 0x1F4FB8, 0x7A2FA3, 0x00697A, 0xF7F7F7], 0x8C8C8C, _WHITE, _BLACK
)

# Pure greys, which a terminal of 256 colours has too. A tinted one comes out there as navy or teal.
THEMES = (
    Theme("dark", "#5F87D7", foreground="#DADADA", background="#121212", surface="#1C1C1C", panel="#303030",
          warning="#E5C07B", error="#F07178",
          variables={"cursor-row": "#3A3A3A", "block-cursor-background": "#005F87"}),
    Theme("light", "#005FAF", foreground="#1C1C1C", background="#FFFFFF", surface="#EEEEEE", panel="#DADADA",
          warning="#8A5A00", error="#B3261E", dark=False, variables={"cursor-row": "#D7D7FF"}),
)  # fmt: skip
