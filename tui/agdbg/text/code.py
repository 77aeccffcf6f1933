"""Frames and lines of the program's source."""

import os

from rich.text import Text

from agdbg.text.safe import styled
from agent_hook.protocol.commands import Listing
from agent_hook.protocol.values import Json


def frame_line(frame: Json) -> Text:
    name = frame["function"].rpartition("<locals>.")[2]
    return styled((name, "bold"), (f"  {os.path.basename(frame['file'])}:{frame['line']}", "dim"))


def numbered_line(number: int, width: int, code: Text, *, is_current: bool, has_break: bool = False) -> Text:
    gutter = f"{number:>{width}}{'▶' if is_current else ' '} "
    return styled(("●" if has_break else " ", "red"), (gutter, "bold yellow" if is_current else "dim"), code)


def listing_notice(listing: Listing) -> str | None:
    name = os.path.basename(listing.file)
    if listing.is_other_code:
        return f"{name} has changed since it was loaded: these lines are NOT the code that is running"
    if listing.is_partly_reloaded:
        return f"`reload` left out some changes to {name}, so not all of these lines are the code that is running"
    return f"{name} has changed on disk: this is the code that is running" if listing.has_changed else None
