"""Makes a group of each hand-written agent loop that runs beside another, with no call around it.

Such a loop is a thread or task that asks a model directly in some call, and then makes a further call there. One that
asks only once is no loop, and one that is alone needs no group. So a group is known only after its first calls, which
are then moved into it. No line of the recording holds it, and it has the number of its first call.
"""

import bisect
from dataclasses import dataclass

from agdbg.model.entries import Entry, seq_of

_MOST_REMEMBERED = 4096


@dataclass(eq=False, slots=True)
class _Loop:
    calls: list[Entry]
    """Those that are in no group yet."""
    has_company: bool = False
    group: Entry | None = None


class Loops:
    """Those in one call."""

    def __init__(self, around: Entry) -> None:
        self._around = around
        self._by_branch: dict[int | None, _Loop] = {}
        self._latest: _Loop | None = None

    def place(self, call: Entry, branch_of: int | None) -> list[Entry]:
        """For a call that has just begun as the last child. Returns the groups that it has revealed."""
        loop = self._by_branch.get(call.branch)
        if loop is None and call.kind == "model":
            loop = self._by_branch[call.branch] = _Loop([])
            if len(self._by_branch) > _MOST_REMEMBERED:
                del self._by_branch[next(iter(self._by_branch))]
        if (loop := loop or self._by_branch.get(branch_of)) is None:
            return []
        other, self._latest = self._latest, loop
        concerned = [loop]
        if other is not None and other is not loop and (loop.calls or loop.group or _is_at_work(other)):
            loop.has_company = other.has_company = True
            concerned.append(other)
        loop.calls.append(call)
        revealed = [each for each in concerned if each.group is None and each.has_company and len(each.calls) > 1]
        for each in revealed:
            each.group = self._new_group(each.calls[0])
        for each in concerned:
            if each.group is not None:
                self._move(each.calls, each.group)
        return [each.group for each in revealed if each.group is not None]

    def _new_group(self, first: Entry) -> Entry:
        group = Entry("group", "loop", self._around, first.seq, first.time, -1, first.branch)
        group.children = []
        children = self._around.children = list(self._around.children)
        children.insert(bisect.bisect_left(children, first.seq, key=seq_of), group)
        return group

    def _move(self, calls: list[Entry], group: Entry) -> None:
        outer, inner = self._around.children, group.children
        assert isinstance(outer, list) and isinstance(inner, list)
        for call in calls:
            del outer[outer.index(call, bisect.bisect_left(outer, call.seq, key=seq_of))]
            call.parent = group
            inner.append(call)
        calls.clear()


def _is_at_work(loop: _Loop) -> bool:
    return (loop.group.children if loop.group else loop.calls)[-1].status == "running"


def is_loop(entry: Entry) -> bool:
    return entry.kind == "group" and entry.offset < 0
