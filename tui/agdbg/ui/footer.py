"""The bottom line: the keys that apply now, each of which can be clicked."""

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.text.safe import styled
from agdbg.ui.arrangement import Arrangement
from agdbg.ui.clicks import clickable
from agdbg.ui.keys import Key, Keymap


def _button(press: str, word: str, action: str) -> Text:
    return clickable(styled((f" {press.replace('ctrl+', '^')} ", "bold yellow"), f"{word} "), action)


def _of(key: Key) -> Text:
    return _button(key.label, key.name.replace("-", " "), key.action) if key.presses else styled()


def footer_line(debugger: Debugger, keymap: Keymap, arrangement: Arrangement, width: int, *, is_typing: bool) -> Text:
    always = [_of(keymap.keys[name]) for name in ("menu", "help", "quit")]
    if not is_typing:
        keys = [_button("esc", "back", "step_back")] if arrangement.zoomed else []
        keys += [_of(key) for key in keymap.keys.values() if key.in_footer and key.applies(debugger)]
    elif arrangement.console.shows_output:
        presses = (("escape", "leave"), ("ctrl+d", "end the input"), ("ctrl+c", "interrupt the program"))
        keys = [_button(press.replace("escape", "esc"), word, f"press({press!r})") for press, word in presses]
    else:
        presses = (("escape", "leave"), ("tab", "complete"), ("up", "history"))
        keys = [_button({"escape": "esc", "up": "↑"}.get(key, key), word, f"press({key!r})") for key, word in presses]
        keys += [_button(press, "zoom", "zoom") for press in keymap.keys["zoom"].presses if len(press) > 1][:1]
    right = styled(*always[: 2 if is_typing else 3])
    console = _of(keymap.keys["console"])  # All that does not fit can be typed.
    while keys and styled(*keys).cell_len + right.cell_len > width:
        keys.pop(-2 if keys[-1] == console and len(keys) > 1 else -1)
    return styled(*keys, " " * (width - styled(*keys).cell_len - right.cell_len), right)
