"""A line breakpoint keeps its number through a reload, so the user must hear where that now is."""

import difflib
from collections.abc import Iterable, Iterator

from agent_hook.control.breakpoints import Breakpoint
from agent_hook.process.reloading.edits import Edit


def displaced(breakpoints: Iterable[Breakpoint], edit: Edit) -> Iterator[str]:
    before, after = edit.earlier[-1].source.splitlines(), edit.new.source.splitlines()
    for armed in breakpoints:
        if (place := armed.place) is None or before == after or not place.names(edit.file.path):
            continue
        line = _line_after(place.line, before, after)
        moved = f"; what it was on is now line {line}" if line not in (None, place.line) else ""
        if problem := place.problem_in(edit.file.path, edit.new.source):
            yield f"breakpoint {armed.id} cannot hold in the new code: {problem}{moved}"
        elif line != place.line:
            yield f"breakpoint {armed.id} stays at {place.file}:{place.line}, which has other code now{moved}"


def _line_after(line: int, before: list[bytes], after: list[bytes]) -> int | None:
    """None if it was taken out. One that was edited in place is still the same line."""
    for _, old_start, old_end, start, end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        if old_start < line <= old_end and old_end - old_start == end - start:
            return line + start - old_start
    return None
