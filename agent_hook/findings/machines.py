"""`illegal-transition` and `decision-exhausted`."""

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief
from agent_hook.protocol.events import Graph, Refusal
from agent_hook.statechart.chart import Statechart
from agent_hook.statechart.following import Followed, Follower
from agent_hook.statechart.moves import moves

_REFUSALS_IN_ONE_STATE = 3


class MachineFaults(Detector):
    """Holds what the program does against the `machine=` that it declared, and counts what it refuses in each state."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._chart = Statechart()
        self._follower: Follower | None = None
        self._last_move: list[int] = []
        self._reported = Recent()
        self._state: str | None = None
        self._has_entered = False
        self._refused_in: str | None = None
        self._refusals: list[Refusal] = []
        self._count = 0
        self._episode: Finding | None = None

    def declared(self, graph: Graph) -> None:
        self._has_entered |= graph.kind == "statechart"
        if graph.kind == "machine":
            self._chart.add(graph)
            self._follower = Follower(self._chart)
            self._state = " + ".join(self._follower.standing.active)

    def started(self, call: CallView) -> None:
        if call.kind != "step":
            return
        if self._follower is not None and self._chart.named(call.name):  # Any other step is a helper.
            self.entered(call.seq, call.name, None)
        elif self._follower is None and not self._has_entered:
            self._state = call.name

    def entered(self, seq: int, state: str, event: str | None) -> None:
        self._has_entered = True
        if self._follower is not None:
            followed = self._follower.follow(state, event)
            if not followed.is_allowed:
                self._report(seq, followed, state, event)
            self._last_move, state = [seq], " + ".join(self._follower.standing.active)
        if state != self._state or event is not None:
            self._state, self._count = state, 0

    def heard(self, event: str) -> None:
        self._count = 0
        if self._follower is not None:
            self._follower.answered(event)

    def _report(self, seq: int, followed: Followed, state: str, event: str | None) -> None:
        edges = [move.edges[0] for move in moves(self._chart, followed.before)]
        ways = ", ".join(dict.fromkeys(f"{edge.event or 'always'} → {edge.target}" for edge in edges))
        is_known = followed.target in self._chart.nodes
        problem = "is not in the machine" if is_known else f"leaves the machine: it has no state {state}"
        message = f"{' + '.join(followed.before) or 'the start'} → {state}{f' on {event}' if event else ''} {problem}"
        message += f". From there it allows {brief(ways, 200) or 'nothing'}"
        if finding := self._reported.get((followed.before, state, event)):
            self.run.extend(finding, message, seq)
        else:
            finding = self.run.report("illegal-transition", "error", message, *self._last_move, seq)
            self._reported.put((followed.before, state, event), finding)

    def refused(self, refusal: Refusal) -> None:
        if not self._count or self._refused_in != self._state:
            self._refused_in, self._refusals, self._count, self._episode = self._state, [], 0, None
        self._refusals = [*self._refusals[1 - _REFUSALS_IN_ONE_STATE :], refusal]
        self._count += 1
        if self._count < _REFUSALS_IN_ONE_STATE:
            return
        latest = ", ".join(dict.fromkeys(f"{brief(each.event, 40)} ({each.cause})" for each in self._refusals))
        message = f"{self._count} events in a row were refused{f' in {self._state}' if self._state else ''}: {latest}"
        if self._episode is None:
            evidence = [each.seq for each in self._refusals]
            self._episode = self.run.report("decision-exhausted", "warning", message, *evidence)
        else:
            self.run.extend(self._episode, message, refusal.seq)
