"""Keeps apart the work that runs side by side in one run, for the detectors that look for repeats.

Three workers that each look something up once are no loop, and one that is stuck stays stuck while the others work. So
a subgraph, or a thread or task that asks a model, takes the first lane that is free. What runs one after another thus
shares a lane, and a loop around a subgraph is still seen.
"""

from collections.abc import Callable

from agent_hook.findings.observed import CallView, Detector, Recent
from agent_hook.protocol.events import Start

_MOST_LANES = 64
_SUBGRAPH = "subgraph"


class Lane:
    def __init__(self, detectors: list[Detector], new_detectors: Callable[[], list[Detector]]) -> None:
        self.detectors = detectors
        self.on_start = [each.started for each in detectors if type(each).started is not Detector.started]
        self.on_end = [each.ended for each in detectors if type(each).ended is not Detector.ended]
        self.on_change = [
            each.changed_state for each in detectors if type(each).changed_state is not Detector.changed_state
        ]
        self._new_detectors = new_detectors
        self._inner: list[Lane] = []
        """The first has this lane's own detectors."""
        self._latest: CallView | None = None
        self._user: object = None

    def of_subgraph(self, subgraph: CallView) -> "Lane":
        """For the steps of a subgraph that is in this lane."""
        lane: Lane | None = subgraph.notes.get(_SUBGRAPH)
        if lane is None:
            lane = subgraph.notes[_SUBGRAPH] = self._free_lane()
            lane._latest, lane._user = subgraph, subgraph.seq
        return lane

    def of_call(self, call: CallView, parent: CallView, start: Start) -> "Lane":
        """For a call whose parent is in this lane."""
        taken: Recent | None = parent.notes.get("lanes")
        lane: Lane | None
        branch = start.branch
        if call.kind == "model":
            taken = parent.notes["lanes"] = taken or Recent()
            lane = taken.get(branch)
            if lane is None or (lane._is_busy and lane._user != (parent.seq, branch)):
                taken.put(branch, lane := self._free_lane())
        elif taken is None:
            return self
        else:
            branch = branch if taken.get(branch) else start.branch_of
            if (lane := taken.get(branch)) is None:
                return self
        lane._latest, lane._user = call, (parent.seq, branch)
        return lane

    @property
    def _is_busy(self) -> bool:
        return self._latest is not None and self._latest.status == "running"

    def _free_lane(self) -> "Lane":
        for lane in self._inner:
            if not lane._is_busy:
                return lane
        lane = Lane(self._new_detectors() if self._inner else self.detectors, self._new_detectors)
        self._inner += [lane] if len(self._inner) < _MOST_LANES else []
        return lane

    def all_detectors(self) -> list[Detector]:
        inner = (detector for lane in self._inner for detector in lane.all_detectors())
        return list(dict.fromkeys([*self.detectors, *inner]))
