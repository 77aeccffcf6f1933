"""The way that a run took through its graph."""

import bisect
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agdbg.model.columns import Series
from agdbg.model.run_graph import RunGraph
from agent_hook.protocol.events import Edge, Graph, Node
from agent_hook.statechart.chart import Active
from agent_hook.statechart.following import Followed, Follower
from agent_hook.statechart.moves import Standing

_POSITIONS_SEARCHED = 1000


class Position(NamedTuple):
    seq: int = 0
    active: tuple[str, ...] = ()
    """Oldest first."""
    arrived_by: tuple[Edge, ...] = ()


@dataclass(slots=True)
class _Order:
    """Learns what follows what among the visits directly inside one call."""

    sources: list[str]
    finished: dict[int | None, list[str]] = field(default_factory=dict)
    """For each branch, its visits that nothing has followed yet. None is the call's own branch."""
    open_visits: int = 0

    def next_sources(self, branch: int | None) -> list[str]:
        if branch is not None and branch in self.finished:
            return self.finished.pop(branch)
        # A new branch beside one that is still working starts where that one did; anything else joins them all.
        if self.finished and (branch is None or not self.open_visits):
            self.sources = list(dict.fromkeys(node for nodes in self.finished.values() for node in nodes))
            self.finished = {}
        return self.sources


class Trail(RunGraph):
    __slots__ = (
        "_answer",
        "_at_work",
        "_entered",
        "_followed",
        "_follower",
        "_last_declared",
        "_last_entered",
        "_open",
        "_orders",
        "_positions",
        "_regions",
        "_visits",
        "calls_made_in",
    )  # fmt: skip

    def __init__(self) -> None:
        super().__init__()
        self.calls_made_in: dict[str, set[tuple[str, str]]] = {}
        self._visits: dict[str | Edge, array[int]] = {}
        self._positions: Series[tuple[Active, tuple[Edge, ...]]] = Series()
        self._open: dict[int, tuple[str, int | None, int | None]] = {}
        self._orders: dict[int | None, _Order] = {}
        self._at_work: dict[str, OrderedDict[int, None]] = {}
        """Each node's open visits, oldest first, without those that an `enter` has superseded."""
        self._last_entered: str | None = None
        self._entered: str | None = None
        self._regions: Active | None = None
        """Where a declared machine with parallel states is, in each region."""
        self._follower: Follower | None = None
        self._followed: Followed | None = None
        """The move that is being noted, as a declared machine sees it."""
        self._last_declared: str | None = None
        self._answer: str | None = None

    def declare(self, graph: Graph) -> None:
        super().declare(graph)
        if graph.kind == "machine":
            self._follower = Follower(self.chart)
            has_regions = any(map(self.chart.is_parallel, (None, *self.chart.nodes)))
            self._regions = self._follower.standing.active if has_regions else None

    def find(self, kind: str, name: str, inside: int | None = None) -> str | None:
        """The node that a call of this kind and name visits."""
        candidates = self._by_name.get((kind, name), [])
        if len(candidates) == 1:
            return candidates[0]
        if not candidates:
            return name if kind == "state" and name in self.nodes else None
        near = self._open[inside][0] if inside in self._open else self._last_declared
        for parent in [*self.lineage(near), None]:
            for candidate in candidates:
                if self.nodes[candidate].parent == parent:
                    return candidate
        return candidates[0]

    def is_open(self, call: int) -> bool:
        return call in self._open

    def start(
        self,
        seq: int,
        kind: str,
        name: str,
        inside: int | None,
        sources: Sequence[str] | None = None,
        branch: int | None = None,
    ) -> None:
        """A call visits a node. `inside` is the open visit around it."""
        is_exact = kind == "state" and sources is not None and name in self.nodes  # A framework names it by id.
        node = name if is_exact else self._node_for(kind, name, inside, None)
        outer = self._open[inside][0] if inside in self._open else None
        order = self._orders[inside] = self._order_in(inside)
        learned = order.next_sources(branch)
        order.open_visits += 1
        self._open[seq] = node, inside, branch
        self._at_work.setdefault(node, OrderedDict())[seq] = None
        if node == self._entered:  # `enter("review")` and then the step `review` are one visit.
            self._entered = None
            self._mark(seq)
            return
        if not self.declared or self.nodes[node] in self.declared:
            self._entered = None
        if outer is None and kind == "tool":  # A run that has no steps is itself the node that its tools hang from.
            outer = next((each.id for each in self.nodes.values() if each.initial and each.kind == "run"), None)
        if sources is None:
            sources = [outer] if outer and self.nodes[node].kind != "state" else learned
        self._visit(seq, node, sources, None)

    def end(self, seq: int, call: int) -> None:
        if call not in self._open:
            return
        node, inside, branch = self._open.pop(call)
        self._orders.pop(call, None)
        if call in self._at_work.get(node, ()):
            del self._at_work[node][call]
            if not self._at_work[node]:
                del self._at_work[node]
            if (order := self._orders.get(inside)) is not None:
                order.open_visits -= 1
                order.finished.setdefault(branch, []).append(node)
        self._mark(seq, resting=node)

    def enter(self, seq: int, name: str, event: str | None, inside: int | None) -> None:
        node = self._node_for("state", name, inside, event)
        if self._followed is not None and self._follower is not None:
            innermost, is_history = self._follower.standing.active, self.nodes[node].history
            around = self.nodes[node].parent if is_history else node
            node = next((state for state in innermost if around in self.lineage(state)), node)
        else:
            node = self.chart.entered(node)[0]
        outer = self._open[inside][0] if inside in self._open else None
        if node == outer and self._entered is None:
            return
        sources = self._order_in(inside).next_sources(None) or self._leave_initial_state(seq, node)
        self._at_work, self._orders = {}, {}
        self._entered = self._last_entered = node
        self._visit(seq, node, sources, event)

    def _order_in(self, inside: int | None) -> _Order:
        """In what was open at the last `enter`, the next visit follows that state."""
        if inside in self._orders:
            return self._orders[inside]
        outer = self._open[inside][0] if inside in self._open else None
        source = outer if outer and inside in self._at_work.get(outer, ()) else self._last_entered
        return _Order([source] if source else [])

    def configure(self, seq: int, active: Active, event: str | None) -> None:
        """A library says which states its machine is in now."""
        before = self.position(seq).active
        for state in active:
            if state not in self.nodes:
                outer, _, name = state.rpartition(".")
                is_nested = outer in self.nodes
                self._add_node(Node(id=state, name=name if is_nested else state, parent=outer if is_nested else None))
        new, left = [each for each in active if each not in before], [each for each in before if each not in active]
        edges: list[Edge] = []
        for state in (new or active) if before else ():
            way = self.chart.way(before, state, event) if new or event else None
            if way is None and new and left:  # Code chose it, so draw it from the nearest state that was left.
                source = max(left, key=lambda each: len(set(self.lineage(each)) & set(self.lineage(state))))
                way = [self._add_edge(Edge(source=source, target=state, event=event))]
            edges += way or ()
        already_in = {outer for state in before for outer in self.lineage(state)}
        entered = [outer for state in new for outer in self.lineage(state) if outer not in already_in]
        self._note_visits(seq, [*entered, *(edge.target for edge in edges), *edges])
        # The state that moved comes last, as the newest.
        self._positions.add(seq, ((*(each for each in active if each in before), *new), tuple(edges)))

    def _note_visits(self, seq: int, parts: Sequence[str | Edge]) -> None:
        for part in dict.fromkeys(parts):
            (self._visits.get(part) or self._visits.setdefault(part, array("q"))).append(seq)

    def _leave_initial_state(self, seq: int, target: str) -> list[str]:
        """A declared machine is in its initial state without being told."""
        initial = self.chart.entered(None)
        if self._positions.seqs or len(initial) != 1 or target in self.lineage(initial[0]):
            return []
        self._note_visits(seq, self.lineage(initial[0]))
        return list(initial)

    def note_call(self, kind: str, name: str) -> None:
        """A call that has no node of its own was made in the active one."""
        for node in self._positions.values[-1][0][-1:] if self._positions.seqs else ():
            self.calls_made_in.setdefault(node, set()).add((kind, name))

    def answered(self, event: str) -> None:
        """The event that ended an idle wait labels the next transition."""
        self._answer = event
        if self._follower is not None:
            self._follower.answered(event)

    def position(self, seq: int) -> Position:
        count = self._positions.count_until(seq)
        return Position(self._positions.seqs[count - 1], *self._positions.values[count - 1]) if count else Position()

    def visits(self, part: str | Edge, seq: int) -> int:
        return bisect.bisect_right(self._visits.get(part, ()), seq)

    def node_at(self, seq: int) -> str | None:
        return next(reversed(self.position(seq).active), None)

    def standing_at(self, seq: int) -> Standing:
        """The innermost states that the run is in, or was last in: not its helper steps, tools or models."""
        known, standing = self.chart.nodes or self.nodes, Standing(self.chart.entered(None))
        count = self._positions.count_until(seq)
        has_history = any(node.history for node in known.values())
        for active, _ in self._positions.values[0 if has_history else max(0, count - _POSITIONS_SEARCHED) : count]:
            states = [each for each in active if each in known and known[each].kind == "state"]
            outer = {each for state in states for each in self.lineage(state)[1:]}
            innermost = [state for state in states if state not in outer]
            innermost = innermost[-1:] if self.chart.kind == "machine" and self._regions is None else innermost
            # A machine's step may be named after a state that has others inside, and then leaves those as they were.
            if innermost and not (self._follower and set(innermost) <= set(self.chart.around(standing.active))):
                standing = Standing(tuple(innermost), self.chart.remember(standing.active, standing.memory))
        return standing

    def last_visit(self, node: str, seq: int) -> int | None:
        count = self.visits(node, seq)
        return self._visits[node][count - 1] if count else None

    def _node_for(self, kind: str, name: str, inside: int | None, event: str | None) -> str:
        self._followed = None
        if self._follower is not None and kind == "state" and self.chart.named(name):
            self._followed = self._follower.follow(name, event)
            return self._followed.target
        node = self.find(kind, name, inside)
        if node is None:
            node = name if name not in self.nodes else f"{kind}:{name}"
            self._add_node(Node(id=node, name=name, kind=kind, initial=not self.nodes))
        return node

    def _visit(self, seq: int, node: str, sources: Sequence[str], event: str | None) -> None:
        around = self.lineage(node)[1:]
        followed, self._followed = self._followed, None
        if self._follower is not None and self._regions is not None:
            self._regions = self._follower.standing.active
            around += self.chart.around(self._regions)
        edges = self._edges_followed(followed, node, event) if followed else None
        if edges is None:
            inside = [] if self._regions else around
            known = (source for source in sources if source in self.nodes and source not in inside)
            edges = tuple(edge for source in known for edge in self._edges(source, node, event))
        around += [edge.source for edge in edges[1:] if self.chart.kind]  # Passed through without a stop.
        already_in = {each for active in self.position(seq).active for each in self.lineage(active)}
        self._note_visits(seq, [node, *(each for each in around if each not in already_in), *edges])
        self._answer = None
        if self.nodes[node] in self.declared and self.nodes[node].kind == "state":
            self._last_declared = node
        self._mark(seq, edges)

    def _edges_followed(self, followed: Followed, node: str, event: str | None) -> tuple[Edge, ...] | None:
        """None where the order of the calls tells as much as the machine does."""
        assert self._follower is not None
        left = [state for state in followed.before if state not in self._follower.standing.active]
        if not followed.is_allowed and left and left[0] in self.nodes:
            return (self._add_edge(Edge(source=left[0], target=node, event=event or self._answer)),)
        is_plain = len(followed.edges) < 2 and event is None and all(edge.target == node for edge in followed.edges)
        return followed.edges if self._regions or (followed.edges and not is_plain) else None

    def _edges(self, source: str, target: str, event: str | None) -> list[Edge]:
        # A helper step between two declared states must not hide the declared transition.
        skips_helper = self.nodes[source] not in self.declared and self._last_declared is not None
        for start in (source, self._last_declared) if skips_helper else (source,):
            known = [
                edge
                for outer_source in self.lineage(start)
                for outer_target in self.lineage(target)
                for edge in self._between.get((outer_source, outer_target), ())
            ]
            declared = [edge for edge in known if edge in self.declared]
            for edge in declared:
                if edge.event == (event or self._answer):
                    return [edge]
            fitting = [edge for edge in declared if event is None or edge.event is None]
            if len(fitting) == 1:
                return fitting
        return [self._add_edge(Edge(source=source, target=target, event=event or self._answer))]

    def _mark(self, seq: int, arrived_by: tuple[Edge, ...] | None = None, resting: str | None = None) -> None:
        active = sorted(self._at_work, key=lambda node: next(iter(self._at_work[node])))
        active = [*([self._entered] if self._entered else []), *active] or ([resting] if resting else [])
        active = [*(state for state in self._regions or () if state not in active), *active]
        if arrived_by is None:
            arrived_by = self.position(seq).arrived_by
        self._positions.add(seq, (tuple(dict.fromkeys(active)), arrived_by))
