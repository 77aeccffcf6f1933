"""`illegal-transition` and `decision-exhausted`."""

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief
from agent_hook.protocol.events import Graph, Refusal
from agent_hook.protocol.statechart import Active, Statechart, answers

_REFUSALS_IN_ONE_STATE = 3


class IllegalTransitions(Detector):
    """Holds what the program does against the `machine=` that it declared."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._chart = Statechart()
        self._named: dict[str, list[str]] = {}
        self._active: Active | None = None
        self._last_move: list[int] = []
        self._reported = Recent()

    def declared(self, graph: Graph) -> None:
        if graph.kind == "machine":
            self._chart.add(graph)
            for node in graph.nodes:
                for name in {node.id, node.name}:
                    self._named.setdefault(name, []).append(node.id)

    def started(self, call: CallView) -> None:
        if call.kind == "step" and call.name in self._named:  # Any other step is a helper.
            self.entered(call.seq, call.name, None)

    def entered(self, seq: int, state: str, event: str | None) -> None:
        if not self._chart.nodes:
            return
        chart, candidates = self._chart, self._named.get(state, [])
        active = chart.entered(None) if self._active is None else self._active
        allowed = next((target for target in candidates if self._allows(active, target, event)), None)
        if allowed is None:
            self._report(seq, active, state, event)
        target = allowed or next(iter(candidates), state)
        if event is not None or target not in chart.around(active):
            active = chart.move(active, target)
        self._active, self._last_move = active, [seq]

    def _allows(self, active: Active, target: str, event: str | None) -> bool:
        chart = self._chart
        around = chart.around(active)
        if event is None and target in around:
            return True
        if any(state not in chart.nodes or chart.nodes[state].dynamic for state in around):
            return True  # Either code picks the way, or the step off the map has been reported.
        if self._active is None:  # A run may resume a machine anywhere, or start it with an event of its own.
            is_known = any(answers(edge, event) for edge in chart.edges)
            return target in around or event is None or (is_known and bool(chart.way(chart.nodes, target, event)))
        return chart.way(active, target, event) is not None

    def _report(self, seq: int, active: Active, state: str, event: str | None) -> None:
        edges = [edge for outer in self._chart.around(active) for edge in self._chart.leaving(outer)]
        ways = ", ".join(dict.fromkeys(f"{edge.event or 'always'} → {edge.target}" for edge in edges))
        problem = "is not in the machine" if state in self._named else f"leaves the machine: it has no state {state}"
        message = f"{' + '.join(active) or 'the start'} → {state}{f' on {event}' if event else ''} {problem}"
        message += f". From there it allows {brief(ways, 200) or 'nothing'}"
        if finding := self._reported.get((active, state, event)):
            self.run.extend(finding, message, seq)
        else:
            finding = self.run.report("illegal-transition", "error", message, *self._last_move, seq)
            self._reported.put((active, state, event), finding)


class ExhaustedDecisions(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._state: str | None = None
        self._states: set[str] = set()
        self._refusals: list[Refusal] = []
        self._count = 0
        self._episode: Finding | None = None

    def declared(self, graph: Graph) -> None:
        for node in graph.nodes if graph.kind != "statechart" else ():
            self._states |= {node.id, node.name}

    def started(self, call: CallView) -> None:
        if call.kind == "step" and call.name in self._states:
            self.entered(call.seq, call.name, None)

    def entered(self, seq: int, state: str, event: str | None) -> None:
        if state != self._state or event is not None:
            self._state = state
            self.answered()

    def answered(self) -> None:
        self._refusals, self._count, self._episode = [], 0, None

    def refused(self, refusal: Refusal) -> None:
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
