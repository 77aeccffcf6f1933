"""Works out a run's trails when they are first asked for. Most commands never ask, and few runs are ever drawn."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from agdbg.model.trail import Trail
from agent_hook.protocol.events import Graph

if TYPE_CHECKING:
    from agdbg.model.entries import Entry

_MOVES_IN_A_TURN = 1000
_OTHER = 2


class Began(NamedTuple):
    sources: tuple[str, ...] | None = None


class Entered(NamedTuple):
    event: str | None
    active: tuple[str, ...] | None


class Answered(NamedTuple):
    event: str


BEGAN = Began()
ENDED = None
Move: TypeAlias = Began | Entered | Answered | Graph | None


class Trails:
    """The index notes each move of the run here. Following them gives its way through its states, and its calls."""

    __slots__ = ("_entries", "_followed", "_kinds", "_other_moves", "_others_followed", "_trails", "declares_states")

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._kinds = bytearray()
        """What happened to the entry in the same place: it ended, it began, or else the next of the other moves."""
        self._other_moves: list[Move] = []
        self.declares_states = False
        self._followed = self._others_followed = 0
        self._trails: tuple[Trail, Trail] | None = None

    def note(self, entry: "Entry", move: Move) -> None:
        self._entries.append(entry)
        if move is ENDED or move is BEGAN:
            self._kinds.append(move is BEGAN)
        else:
            self._kinds.append(_OTHER)
            self._other_moves.append(move)

    @property
    def is_far_behind(self) -> bool:
        """Whether asking now would take long enough to stall a screen."""
        return len(self._kinds) - self._followed > 10 * _MOVES_IN_A_TURN

    def follow_some(self) -> None:
        self._follow(min(len(self._kinds), self._followed + _MOVES_IN_A_TURN))

    def followed(self) -> tuple[Trail, Trail]:
        return self._follow(len(self._kinds))

    def forget(self) -> None:
        """Frees the trails, which can be worked out again. A server makes runs by the thousand."""
        self._followed, self._others_followed, self._trails = 0, 0, None

    def _follow(self, until: int) -> tuple[Trail, Trail]:
        states, calls = self._trails = self._trails or (Trail(), Trail())
        start, self._followed = self._followed, until
        for entry, kind in zip(self._entries[start:until], self._kinds[start:until], strict=True):
            move = self._other_moves[self._others_followed] if kind == _OTHER else BEGAN if kind else ENDED
            self._others_followed += kind == _OTHER
            if move is ENDED:
                states.end(entry.end_seq or 0, entry.seq)
                calls.end(entry.end_seq or 0, entry.seq)
            elif isinstance(move, Began):
                _begin(states, calls, entry, move.sources)
            elif isinstance(move, Graph):
                states.declare(move)
            elif isinstance(move, Answered):
                states.answered(move.event)
                calls.answered(move.event)
            elif move.active is None:
                states.enter(entry.seq, entry.name, move.event, _visit_around(states, entry))
            else:
                states.configure(entry.seq, move.active, move.event)
        return states, calls


def _begin(states: Trail, calls: Trail, entry: "Entry", sources: tuple[str, ...] | None) -> None:
    kind, name = entry.kind, entry.name
    if kind == "step" and entry.retry_of is not None:
        sources = ()
    if states.chart.kind != "statechart" and (kind == "step" or states.find(kind, name) is not None):
        inside = _visit_around(states, entry)
        states.start(entry.seq, "state" if kind == "step" else kind, name, inside, sources, entry.branch)
    elif kind in ("model", "tool"):
        states.note_call(kind, name)
    if kind in ("model", "tool") and not states.nodes:
        calls.start(entry.seq, kind, name, _visit_around(calls, entry), branch=entry.branch)


def _visit_around(trail: Trail, entry: "Entry | None") -> int | None:
    while entry is not None and not trail.is_open(entry.seq):
        entry = entry.parent
    return None if entry is None else entry.seq
