"""What the app asks of each pane."""

from typing import ClassVar

from rich.text import Text
from textual.content import Content
from textual.widget import Widget

from agdbg.console.debugger import Debugger
from agent_hook.protocol.values import ABSENT, Json


class Pane:
    """Mixed into a widget. Panes read the debugger on a timer, and change it only as a command would."""

    TITLE_WORD: ClassVar[str]
    ABOUT: ClassVar[str]
    KEYS: ClassVar[list[tuple[str, str]]] = []
    MARKS: ClassVar[list[tuple[str, str]]] = []
    """These three make its help."""

    debugger: Debugger
    detail: Text = Text()
    """Follows the pane's name in its border."""

    def sync(self) -> None:
        raise NotImplementedError

    def focus_pane(self) -> None:
        assert isinstance(self, Widget)
        self.screen.set_focus(self, scroll_visible=False)

    def selected_value(self) -> Json:
        """What `y` copies."""
        return ABSENT

    def selected_name(self) -> tuple[str, str] | None:
        """The kind and name on which `b` toggles a breakpoint."""
        entry = self.debugger.entry
        kind = entry and {"step": "state", "enter": "state", "tool": "tool", "model": "model"}.get(entry.kind)
        return (kind, entry.name) if entry and isinstance(kind, str) else None


def set_titles(widget: Widget, title: Text | None = None, subtitle: Text | None = None) -> None:
    """As `Content`: a border takes a `str` for markup."""
    for name, text in (("border_title", title), ("border_subtitle", subtitle)):
        if text is not None and getattr(widget, f"_shown_{name}", None) != text:
            setattr(widget, f"_shown_{name}", text)
            setattr(widget, name, Content.from_rich_text(text) if text else None)
