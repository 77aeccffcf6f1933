"""All text is styled with the eight ANSI names, which `exec` and `log` share. These are their colours on screen."""

from rich.terminal_theme import TerminalTheme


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
