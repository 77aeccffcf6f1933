"""Routes the arrows through the gap between two rows, each sideways run on a track of its own."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Hop:
    """An arrow's way from a column at the top of the gap to a column at its bottom."""

    top: int
    bottom: int
    turns: list[tuple[int, int]] = field(default_factory=list)
    """For each sideways run, its track and the column where it ends."""

    @property
    def column(self) -> int:
        return self.turns[-1][1] if self.turns else self.top


def route(hops: list[Hop]) -> int:
    """Fills in each hop's turns, and returns the number of tracks."""
    # Of two runs in the same direction the leading one goes first, so that they do not cross.
    waiting = sorted((hop for hop in hops if hop.top != hop.bottom), key=_leading_first)
    occupied = {hop.top: hop for hop in waiting}
    used_columns = {column for hop in hops for column in (hop.top, hop.bottom)}
    lowest: dict[int, int] = {}
    while waiting:
        # A hop may come down a column only after the hop that starts in that column has left it.
        hop = next((hop for hop in waiting if hop.bottom not in occupied), None)
        if hop is None:  # They wait for each other in a ring: one steps aside into a free column.
            hop = next(hop for hop in waiting if not hop.turns and any(other.bottom == hop.top for other in waiting))
            target = min(
                (x for x in range(max(used_columns) + 2) if x not in used_columns), key=lambda x: abs(x - hop.top)
            )
            used_columns.add(target)
        else:
            target = hop.bottom
            waiting.remove(hop)
        span = range(min(hop.column, target), max(hop.column, target) + 1)
        track = 1 + max(lowest.get(column, -1) for column in span)
        lowest.update(dict.fromkeys(span, track))
        occupied.pop(hop.column, None)
        hop.turns.append((track, target))
    return 1 + max(lowest.values(), default=-1)


def _leading_first(hop: Hop) -> tuple[bool, int]:
    return hop.bottom > hop.top, -hop.top if hop.bottom > hop.top else hop.top
