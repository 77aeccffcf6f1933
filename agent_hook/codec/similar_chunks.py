"""Chunks of plain JSON that differ from one another only at a few known places, as a reply's text deltas do.

Capturing each of them whole would cost many times what an SDK spends on it, so they are checked in batches.
"""

import copy
import functools
import operator
from typing import Any

from agent_hook.capture.walk import capture
from agent_hook.protocol.values import Json


class SimilarChunks:
    def __init__(self, first: Json, places: list[Json]) -> None:
        """`first` has passed capture unchanged. `places` are the paths at which the next ones may differ from it."""
        self.rows: list[list[Json]] = []
        """The values of each chunk at those places."""
        self._pattern = copy.deepcopy(first)
        self._slots = [(*_holder(self._pattern, place), place) for place in places]

    def take(self, chunk: Any) -> bool:
        """False for a chunk that differs in any other way."""
        row = []
        for holder, key, place in self._slots:
            value = chunk
            try:
                for step in place:
                    value = value[step]
            except (LookupError, TypeError):
                return False
            if type(value) is not type(holder[key]) or type(value) not in (str, int):
                return False
            holder[key] = value
            row.append(value)
        if chunk != self._pattern:
            return False
        self.rows.append(row)
        return True

    def chunk_with(self, row: list[Json]) -> Json:
        for (holder, key, _), value in zip(self._slots, row, strict=True):
            holder[key] = value
        return copy.deepcopy(self._pattern)

    def joined(self) -> Json:
        """One chunk with all the rows' text, or None if capture would change that text or any piece of it."""
        columns = list(zip(*self.rows, strict=True))
        whole = self.chunk_with(["".join(each) if type(each[0]) is str else each[-1] for each in columns])
        # The name of a member may make its value a secret.
        names = [next((step for step in reversed(place) if type(step) is str), "") for *_, place in self._slots]
        pieces = [{name: list(column)} for name, column in zip(names, columns, strict=True)]
        return whole if capture(pieces) == pieces and capture(whole) == whole else None


def _holder(chunk: Json, place: Json) -> tuple[Any, Any]:
    return functools.reduce(operator.getitem, place[:-1], chunk), place[-1]
