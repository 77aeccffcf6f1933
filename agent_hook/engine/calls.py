"""The engine's data: a call, a run, and the process that they are in. The other modules act on these."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import msgspec

from agent_hook.capture.plain import decoded
from agent_hook.capture.shadows import Shadow
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.tracker import Tracker
from agent_hook.control.branch import Branch
from agent_hook.control.gate import Gate
from agent_hook.control.stops import Frame, Kind, Mode, Phase, Stop
from agent_hook.control.totals import Totals
from agent_hook.control.waiting import Verdict
from agent_hook.engine.questions import Question
from agent_hook.errors import Refused
from agent_hook.protocol.events import Graph, Usage
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.storage.journal import Journal

if TYPE_CHECKING:
    from agent_hook.engine import specs
    from agent_hook.engine.flow import Flow
    from agent_hook.engine.specs import Answer, Spec
    from agent_hook.engine.streams import StreamRecord
    from agent_hook.findings.observed import Finding


Captures: TypeAlias = Mapping[str, SinglePass | Shadow]
"""A call's arguments that can change, by name."""
NOTHING: Mapping[str, Any] = {}


class Call:
    """One run, step, model call, tool call or traced function."""

    # What every call uses has a slot, which is several times as quick to reach as a default on the class.
    __slots__ = (
        "__dict__", "__weakref__", "answer", "args", "args_as_captured", "args_edited", "carries_out", "error", "frame",
        "id", "is_decorated", "is_entered", "is_observed", "is_replayed", "kind", "mutable_args", "name", "native",
        "parent", "pending", "phase", "raises", "recorded_result", "refusals", "result", "result_as_captured",
        "result_seen", "run_record", "session", "side_effects", "spec", "stream", "usage", "where",
    )  # fmt: skip

    is_streamed = False
    usage_inside: Usage | None = None
    """What the requests made inside a model call used, in case it has no usage of its own."""
    is_usage_counted = False
    is_made_up = False
    """Its result came from `return`."""
    warning: str | None = None
    is_claimed = False
    """A decorated function inside has already been taken for this very call."""
    is_from_adapter = False
    owes_stop = False
    """Its adapter has asked for a stop point, and has not yet waited there."""
    borrowed_args: tuple[str, ...] = ()
    """Those whose objects belong to the function, such as defaults, and so are never edited in place."""
    sampler: specs.Sampler | None = None
    """In place of its spec's, which the calls of a decorated function share."""
    samples: Mapping[int, tuple[Any, Sequence[str]]] = {}
    """By its id, each sample's reply, and what it changed in copies."""
    errors_inside: tuple[tuple[int, int], ...] = ()

    def __init__(self, session: Host, spec: Spec, parent: Call | None, branch: Branch) -> None:
        self.session = session
        self.spec = spec
        self.kind: Kind = spec.kind
        self.name = spec.name
        self.parent = parent
        self.frame: Frame = Frame(parent.frame if parent else None, branch)
        if parent is not None:
            self.run_record: ActiveRun = parent.run_record
        self.id = 0
        self.where: str | None = None
        self.pending = True
        """Whether the function is still to be called: false once it is skipped or done, and true again on `retry`."""
        self.is_decorated = False
        self.refusals: Mapping[str, str] = NOTHING
        """Beside those of its spec, such as once a chunk is delivered."""
        self.carries_out: Call | None = None
        """The observed tool call, known from a model's reply, that this call is the body of."""

        self.args = spec.args
        self.args_edited = False
        self.args_as_captured: Json = None
        """Its members may be encoded, as `result_as_captured` may. Read `captured_args` and `captured_result`."""
        self.mutable_args: Mapping[str, SinglePass | Tracker] = NOTHING
        """How each argument that can change was captured."""

        self.native: Any = None
        """The result as the program gets it. `result` is the same as the user sees it."""
        self.result: Any = None
        self.result_as_captured: Json = None
        self.recorded_result: Json = None
        self.result_seen: SinglePass | Shadow | None = None
        """How the result was captured, until the call ends."""
        self.error: BaseException | None = None
        self.raises: BaseException | None = None
        """The error once more, from the call's end until its driver raises it."""
        self.phase: Phase | None = None
        """The stop point that follows its latest attempt."""
        self.stream: StreamRecord | None = None
        self.usage: Usage | None = None

        self.answer: Answer | None = None
        """What a replay has given in place of the next attempt."""
        self.is_replayed = False
        self.is_observed = False
        """The hook sees it but cannot skip it."""
        self.is_entered = False
        """A replay answers the calls inside it, rather than the call itself."""
        self.side_effects: SideEffects | None = None

    @property
    def captured_args(self) -> Json:
        if (captured := self.args_as_captured) and msgspec.Raw in map(type, captured.values()):
            self.args_as_captured = captured = {name: decoded(each) for name, each in captured.items()}
        return captured

    @property
    def captured_result(self) -> Json:
        if type(captured := self.result_as_captured) is msgspec.Raw:
            self.result_as_captured = captured = decoded(captured)
        return captured

    @property
    def owner(self) -> Any:
        return self.spec.owner

    def is_interrupt(self, error: BaseException) -> bool:
        """Whether the exception is a framework's way to pause or to route, rather than a failure."""
        return isinstance(
            error, next((each.spec.control_flow for each in outwards(self) if each.spec.control_flow), ())
        )


class ActiveRun(Call):
    spec: specs.Run

    is_implicit = False
    """It gathers the calls that are made outside any run."""
    expects_tools: Callable[[], bool] | None = None
    """For an implicit run that is a conversation: whether its model has just asked for a tool."""
    entered: str | None = None
    answers_its_interrupt = False
    """In a replay: the recorded program itself answered the interrupt that it is about to get."""
    find_request: Callable[[Call], Call | None] | None = None
    """For a tool call, the observed call that it carries out, if a model asked for one."""

    captured_state: Json = ABSENT
    state_at_last_stop: Json = ABSENT
    is_state_unreadable = False
    state_is_copy = False
    copied_from: Call | None = None
    """The model call whose own copy of the messages is the recorded state. Only an edit of its arguments changes it."""
    last_live_state = 0
    last_group: int | None = None
    """The subgraph whose state was recorded last. That of another is recorded even if it is equal."""
    shadow: Shadow | None = None
    """Of its state, only while calls are at work: it keeps the program's objects alive."""

    def __init__(
        self, session: Host, spec: specs.Run, parent: Call | None, branch: Branch, *, apart: bool = False
    ) -> None:
        """A run that is `apart` has no stop points."""
        super().__init__(session, spec, parent, branch)
        self.run_record = self
        self.frame.is_run = True
        self.apart: bool = apart or (parent is not None and parent.run_record.apart)
        self.stop_tool: Callable[[Call], None] | None = parent.run_record.stop_tool if parent else None
        """Among samples, it raises as a tool call is about to begin."""
        self.outer_runs: tuple[ActiveRun, ...] = parent.run_record.with_enclosing_runs() if parent else ()
        self.thread_id = spec.thread_id
        self.on_end: list[Callable[[], object]] = []
        self.totals = Totals()
        self.lock = threading.RLock()

        self.state = spec.state
        self.state_is_implied = spec.state is None and spec.implies_state
        self.replays_state = spec.replays_state
        self.is_changed_in_place = spec.state_at is None
        self.at_work: dict[Call, SideEffects] = {}
        """The model and tool calls in it, or in a run nested in it, that may be changing its state."""
        self.recent: dict[int, Shadow] | None = None if self.is_changed_in_place else {}
        """Only for a published state, which keeps those records alive anyway."""
        self.state_tracker = Tracker(session.journal, self.recent)
        self.trackers: dict[tuple[str, str], Tracker] = {}

    @property
    def has_fresh_snapshots(self) -> bool:
        """Whether its state is walked as each call starts and ends."""
        is_walked = self.state is not None and self.is_changed_in_place and self.spec.credit is None
        return is_walked and not self.is_state_unreadable

    def with_enclosing_runs(self) -> tuple[ActiveRun, ...]:
        return self, *self.outer_runs


class SideEffects:
    """What is known so far of a model or tool call's changes to the states around it."""

    before: Shadow | None = None
    """None until the call has begun."""
    has_used_threads = False
    is_wrapping_up = False
    """The call is open for a framework's callbacks, which a replay runs again, but its own work is done."""
    has_ended = False

    def __init__(self, call: Call) -> None:
        self.call = call
        self.runs = call.run_record.with_enclosing_runs()
        self.threads: set[Future[Any]] = set()
        """Its work in pools. Cancelling the call does not stop that."""

    def note_thread(self, work: Future[Any]) -> None:
        self.has_used_threads = True
        self.threads.add(work)
        work.add_done_callback(self.threads.discard)


class Wait(Protocol):
    """A run's wait for an event."""

    call: Call
    stop: Stop
    question: Question
    is_optional: bool


class Answers(Protocol):
    """What stands in for the world: a replay, or a test's script. It never lets a fault of its own run a call."""

    is_live: bool
    """The user has let the program run for real from here."""

    def allows_connections(self) -> bool:
        """The user has named addresses that the program may reach, so the seal judges each request."""

    def knows_only_sdk_calls(self) -> bool:
        """Its model calls are those of the `openai` and `anthropic` packages, as in a recording of format 1."""

    def has_one_implicit_run(self) -> bool:
        """Its calls are not sorted into conversations, so the program's must not be either."""

    def at(self, call: Call, phase: Phase, mode: Mode) -> Flow[Verdict | None]:
        """At a call's stop point. Before it, the verdict `answer` carries an `Answer`."""

    def entered(self, call: Call, frame: Frame, state: str, event: str | None) -> Flow[Verdict | None]: ...

    def asked(self, site: Wait, mode: Mode) -> Flow[Verdict | None]:
        """None leaves the run idle, for the user or the program to answer."""

    def lacks(self, call: Call, problem: str, mode: Mode) -> Flow[Verdict | None]:
        """The program wants what was never recorded: more of a replayed stream, or a request inside `call`."""

    def only_observes(self, tool: str) -> bool:
        """Whether a tool that the program has not marked is to run untouched, because there is no answer for it."""

    def has_notice(self, opening: str) -> bool:
        """Whether the hook said something that begins so, while the answers were recorded."""

    def really_ran(self, what: str) -> None:
        """For the verdict: something that the hook could neither see nor skip."""

    def declared(self, run: ActiveRun, graph: Graph) -> None: ...

    def ended(self, call: Call) -> None: ...


class Host:
    """What the engine needs of a process whose hook is on. By itself it listens to nobody, which suits a test."""

    is_closed = False
    was_stopped = False
    """The hook is ending the program, and has said why."""
    named_tools: Sequence[str] = ()
    """Each is `NAME=MODULE:FUNCTION`."""
    allows_python = False
    """Whether a client may run code that the program did not contain."""

    def __init__(self, name: str, journal: Journal, gate: Gate) -> None:
        self.name = name
        self.journal = journal
        self.gate = gate
        self.answers: Answers | None = None
        self.open_runs: dict[int, ActiveRun] = {}
        self.implicit_runs: list[ActiveRun] = []
        """The open ones, the most recently used last. There are several only if conversations are told apart."""
        self.implicit_lock = threading.RLock()

    def require_python(self, word: str) -> None:
        if not self.allows_python:
            raise Refused(
                f"`{word}` runs new code in this process, which has not allowed that; "
                "start it with `agdbg run`, AGDBG_PYTHON=1 or listen(python=True)"
            )

    def run_begins(self, run: ActiveRun) -> None:
        pass

    def current_findings(self, call: Call, *, has_ended: bool) -> Sequence[Finding] | None:
        """None when they cannot be known."""
        return None

    def rename(self, name: str) -> None:
        self.name = name

    def disown(self) -> None:
        """In a forked child: lets go of the parent's files, sockets, locks and holds without touching them."""

    def close(self) -> None:
        self.is_closed = True
