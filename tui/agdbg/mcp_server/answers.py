"""Bounds an answer, and keeps what it cuts."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from agdbg.text import units
from agdbg.text.marked import DATA_NOTICE, MOST_BYTES, fitting, marked, size
from agent_hook.errors import Refused
from agent_hook.protocol.printable import printable

_LONGEST_HEADING = 140
_PARTS_KEPT = 50


@dataclass
class Part:
    heading: str
    """Only the server's own words and the caller's, since it is not marked."""
    data: Iterable[str] = field(default_factory=list)


class Answers:
    """Keeps what it cuts, so that reading on never runs a command again."""

    def __init__(self) -> None:
        self._cut: dict[int, list[str]] = {}
        self._numbers = itertools.count(1)

    def text(self, parts: list[Part]) -> str:
        """The parts share the room, so that a long one hides none of those after it."""
        data = [marked(part.data) for part in parts]
        shown, room = {}, MOST_BYTES
        for done, at in enumerate(sorted(range(len(parts)), key=lambda at: sum(map(len, data[at])))):
            shown[at] = fitting(data[at], room // (len(parts) - done))
            room -= sum(map(size, shown[at]))
        lines = [DATA_NOTICE] if any(data) else []
        for at, part in enumerate(parts):
            heading = printable(part.heading)
            lines += [heading[:_LONGEST_HEADING] + "…" * (len(heading) > _LONGEST_HEADING), *shown[at]]
            if len(shown[at]) < len(data[at]):
                lines.append(self._how_to_read_on(self._keep(data[at]), len(shown[at])))
        return "\n".join(lines)

    def more(self, part: int, line: int) -> str:
        if part not in self._cut:
            raise Refused(f"there is no part {part}; only the last {_PARTS_KEPT} that were cut are kept")
        lines = self._cut[part]
        if not 1 <= line <= len(lines):
            raise Refused(f"part {part} has lines 1 to {len(lines)}")
        shown = fitting(lines[line - 1 :], MOST_BYTES)
        end = line - 1 + len(shown)
        return "\n".join([DATA_NOTICE, *shown, self._how_to_read_on(part, end) if end < len(lines) else "That is all."])

    def _keep(self, lines: list[str]) -> int:
        number = next(self._numbers)
        self._cut[number] = lines
        self._cut.pop(number - _PARTS_KEPT, None)
        return number

    def _how_to_read_on(self, part: int, shown: int) -> str:
        left = units.plural(len(self._cut[part]) - shown, "more line")
        return f"Cut: {left}. To read on, call more(part={part}, line={shown + 1})."
