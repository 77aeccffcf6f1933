"""`list`: the program's source, as its own process has it."""

import contextlib
import re

from msgspec import convert
from rich.text import Text

from agdbg.console.code import is_in_code, read_frame, read_listing
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command
from agdbg.text import units
from agdbg.text.code import frame_line, listing_notice, numbered_line
from agdbg.text.document import highlight
from agdbg.text.safe import styled
from agent_hook.errors import Refused
from agent_hook.protocol.commands import FindSource, Listing, ShowSource
from agent_hook.protocol.events import Hold
from agent_hook.protocol.values import Json

_LINES_AROUND = 6
_MOST_LINES_UNASKED = 100
_PLACE_WITH_LINES = re.compile(r"(?:(?P<name>.+):)?(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9}))?")


@command("look", "list [PLACE]", applies=is_in_code, needs=Need.STATUS)
async def list_(debugger: Debugger, text: str) -> Reply:
    """Show the stack and the source here, or at FUNCTION, FILE or [FILE:]LINE[-LINE]."""
    if debugger.source.is_over:
        raise Refused("only a live process has the source that ran; read the file itself, or hold the program again")
    parsed = _PLACE_WITH_LINES.fullmatch(text)
    name = parsed["name"] if parsed else text
    stack: list[Json] = []
    selected = current = None
    if name:
        listing = await _ask(debugger, FindSource(name))
        heading = [styled((listing.file, "bold"))]
    else:
        hold = debugger.require_hold()
        called = await _about_to_run(debugger, hold)
        try:
            hold, _ = await read_frame(debugger)
            stack, selected = hold.values["stack"], hold.values["frame"]
        except Refused:
            if called is None:  # A framework may call a tool on a thread that has none of the program's frames.
                raise
        heading = [styled("* " if at == selected else "  ", frame_line(frame)) for at, frame in enumerate(stack)]
        if called is not None and called.span and not selected:
            listing, frame = called, {"function": hold.name, "file": called.file, "line": called.span[0]}
            heading.insert(0, styled("→ ", frame_line(frame), ("  about to run, and listed below", "dim")))
        else:
            listing, current = await read_listing(debugger.source, hold), stack[selected or 0]["line"]
    first, last, more = _lines_meant(listing, parsed, current)
    shown = list(enumerate(listing.lines, 1))[first - 1 : last]
    notice, width = listing_notice(listing), len(str(len(listing.lines)))
    lines = [*heading, *([styled((notice, "yellow"))] if notice else [])]
    lines += [numbered_line(at, width, highlight(line, "python"), is_current=at == current) for at, line in shown]
    data = {"stack": stack, "frame": selected, "file": listing.file, "notice": notice}
    return Reply([*lines, *more], data | {"lines": {str(at): line for at, line in shown}})


async def _ask(debugger: Debugger, request: FindSource | ShowSource) -> Listing:
    return convert((await debugger.source.request(request)).data, Listing)


async def _about_to_run(debugger: Debugger, hold: Hold) -> Listing | None:
    if "into" in hold.allows:
        with contextlib.suppress(Refused):
            return await _ask(debugger, ShowSource(hold.id, of_call=True))
    return None


def _lines_meant(listing: Listing, parsed: re.Match[str] | None, current: int | None) -> tuple[int, int, list[Text]]:
    """The first and the last, and how to read on if there are too many."""
    count = len(listing.lines)
    if parsed and parsed["last"]:
        first, last = int(parsed["first"]), int(parsed["last"])
        if not 1 <= first <= min(last, count):
            raise Refused(f"{parsed['first']}-{parsed['last']} is no range of the lines 1 to {count}")
        return first, last, []
    if (middle := int(parsed["first"]) if parsed else current) is not None:
        return max(1, min(middle, count) - _LINES_AROUND), middle + _LINES_AROUND, []
    first, end = listing.span or (1, count)
    last = min(end, first + _MOST_LINES_UNASKED - 1)
    more = f"… {units.plural(end - last, 'more line')}: list {listing.file}:{last + 1}-{end}"
    return first, last, [styled((more, "dim"))] * (last < end)
