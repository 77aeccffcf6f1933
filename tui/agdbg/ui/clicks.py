"""Text that does something when it is clicked."""

from rich.style import Style
from rich.text import Text
from textual import events

_ACTION = "agdbg_action"


def clickable(text: Text, action: str) -> Text:
    """Only the app's own actions are ever put here, never an agent's text."""
    text.stylize(Style.from_meta({_ACTION: action}))
    return text


def action_under(event: events.Click) -> str | None:
    action = event.style.meta.get(_ACTION)
    return action if isinstance(action, str) else None
