"""An adapter's view of a call or a run that it has described."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar, cast

from agent_hook import shield
from agent_hook.capture.failures import capture_failure
from agent_hook.capture.scalars import safe_text
from agent_hook.control import catalog
from agent_hook.control.stops import Kind, Mode, Phase
from agent_hook.engine import approvals, arguments, drivers, placing, recording, specs, states
from agent_hook.engine.approvals import Interrupt
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.engine.flow import Flow, follow, follow_async
from agent_hook.engine.lifecycle import take_answer
from agent_hook.engine.moments import Moment
from agent_hook.engine.position import current_call, inside
from agent_hook.engine.questions import Event
from agent_hook.engine.specs import Answer, CallView, Spec
from agent_hook.engine.stop_points import last_phase, lets_pass, note_passing, stop_for_lack, stop_point
from agent_hook.kit.tools import ToolInfo, list_tool
from agent_hook.process import switch
from agent_hook.protocol.events import Fault, Graph, Group, GroupEnd
from agent_hook.protocol.values import Json

T = TypeVar("T")
Invoke = Callable[[dict[str, Any]], T]
"""Makes the call with these arguments, which the user may have edited."""

_ONLY_ONCE = "the framework makes this call itself, and only once"


class Pending(Generic[T]):
    """Something that may have to wait for the user. Await it, or call `wait` to block."""

    def __init__(self, flow: Callable[[Mode], Flow[T]]) -> None:
        self._flow = flow

    def wait(self) -> T:
        return follow(self._flow("blocking"))

    def wait_async(self) -> Awaitable[T]:
        return follow_async(self._flow("awaiting"))

    def __await__(self) -> Generator[Any, Any, T]:
        return self.wait_async().__await__()


@shield.shielded
def _require_last_stop(call: Call) -> None:
    owed, call.owes_stop = call.owes_stop, False
    if owed:
        raise RuntimeError(f"{call.name} passed a stop point, because its adapter did not wait or await there")


class Handle:
    """An `owner` that keeps its own handle makes a cycle, which delays the freeing of the call's arguments."""

    def __init__(self, call: Call) -> None:
        self._call = call

    @staticmethod
    def of(call: CallView) -> "Handle":
        """For the call that a run's callback is given."""
        return RunHandle(call) if isinstance(call, ActiveRun) else Handle(cast(Call, call))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other._call is self._call

    def __hash__(self) -> int:
        return id(self._call)

    # What it is.

    @property
    def spec(self) -> Spec:
        """The adapter may go on changing it."""
        return self._call.spec

    @property
    def owner(self) -> Any:
        return self._call.spec.owner

    @property
    def kind(self) -> Kind:
        return self._call.kind

    @property
    def name(self) -> str:
        return self._call.name

    @property
    def where(self) -> str | None:
        return self._call.where

    @property
    def parent(self) -> "Handle | None":
        return None if self._call.parent is None else Handle.of(self._call.parent)

    @property
    def run(self) -> "RunHandle":
        return RunHandle(self._call.run_record)

    @property
    def args(self) -> dict[str, Any]:
        return self._call.args

    @property
    def args_edited(self) -> bool:
        return self._call.args_edited

    @property
    def result(self) -> Any:
        """The framework's own object, unless the user has changed or replaced it."""
        return self._call.native

    @property
    def error(self) -> BaseException | None:
        return self._call.error

    @property
    def seq(self) -> int:
        """Its number in the timeline, once it has begun."""
        return self._call.id

    @property
    def has_begun(self) -> bool:
        return self._call.id != 0

    @property
    def is_pending(self) -> bool:
        """Whether its own work is still to come, or under way."""
        return self._call.pending

    @property
    def has_ended(self) -> bool:
        return self._call.frame.ended is not None

    @property
    def is_replayed(self) -> bool:
        return self._call.is_replayed

    @property
    def is_waiting(self) -> bool:
        """Whether it, or a call inside it, is held or idle."""
        gate, frame = self._call.session.gate, self._call.frame
        with gate.lock:
            return any(frame in held.stop.frame.lineage() for held in gate.control.holds.values())

    # Work that is one function: each of these takes it through all its stop points.

    def call(self, invoke: Invoke[T]) -> T:
        return cast(T, drivers.run(self._call, self._with_args(invoke)))

    def acall(self, invoke: Invoke[Awaitable[T]]) -> Awaitable[T]:
        return drivers.run_async(self._call, self._with_args(invoke))

    def stream(self, invoke: Invoke[Any]) -> Generator[Any, Any, Any]:
        return drivers.stream(self._call, self._with_args(invoke))

    def astream(self, invoke: Invoke[Any]) -> AsyncGenerator[Any, Any]:
        return drivers.stream_async(self._call, self._with_args(invoke))

    def _with_args(self, invoke: Invoke[T]) -> Callable[[], T]:
        call = self._call
        return lambda: invoke(call.args)

    # Work that spans several of the framework's callbacks. An abort or a `raise` at a stop point ends the call.

    def begin(self) -> None:
        if not self._call.id:
            self._call.refusals = {"retry": _ONLY_ONCE}
            recording.begin(self._call)

    def before(self) -> Pending[None]:
        """Afterwards, a call that is no longer pending was skipped, and `take_answer` may have a replay's answer."""
        self.begin()
        return self._stop(lambda: "before")

    def after(self, result: Any = None) -> Pending[None]:
        """Afterwards, `result` has any edit."""
        return self._stop(functools.partial(recording.succeed, self._call, result))

    def end_after(self, result: Any = None) -> Pending[None]:
        """`after` and `end` in one, so that a long state is not checked for each."""
        return self._stop(functools.partial(recording.succeed, self._call, result), ends=True)

    def failed(self, error: BaseException) -> Pending[None]:
        """Afterwards, `error` is None if the user has given a `result` in its place."""
        return self._stop(functools.partial(last_phase, self._call, error))

    def _stop(self, phase: Callable[[], Phase | None], *, ends: bool = False) -> Pending[None]:
        call = self._call
        _require_last_stop(call)
        call.owes_stop = True

        def flow(mode: Mode) -> Flow[None]:
            call.owes_stop = False
            if call.stream is not None:
                call.stream.flush()
            try:
                if take_answer(call) is not None:
                    problem = f"{call.kind} {call.name} really ran: its adapter did not take the replay's answer"
                    yield from stop_for_lack(call, problem, mode)
                with inside(call):
                    reached, has_passed = phase(), ends and lets_pass(call)
                    yield from stop_point(call, None if has_passed else reached, mode)
            except BaseException as error:
                recording.end(call, error)
                raise
            if ends:
                self.end()
            if has_passed:
                note_passing(call)

        return Pending(flow)

    def end(self, error: BaseException | None = None) -> None:
        """Only the first time counts."""
        if self._call.id:
            _require_last_stop(self._call)
            recording.end(self._call, error)

    def let_go(self) -> None:
        """Drops the program's objects from a call that has ended, or from an idle run, so that they can be freed.

        A call that has ended loses its description too, and with it any cycle through its `owner`.
        """
        call = self._call
        call.args = call.spec.args = {}
        call.native = call.result = call.error = None
        if isinstance(call, ActiveRun):
            states.let_go(call)
        if self.has_ended:
            call.spec = type(call.spec)(call.name)

    def inside(self) -> AbstractContextManager[None]:
        """Calls that start in this block are nested in this one."""
        return inside(self._call)

    def enter(self) -> None:
        """Like `inside`, until the `inside` block around the running code ends."""
        current_call.set(self._call)

    def take_answer(self) -> Answer | None:
        return take_answer(self._call)

    def wrap_up(self) -> None:
        """The call's own work is done. What changes from here on is the work of callbacks, which a replay runs too."""
        if self._call.side_effects is not None:
            self._call.side_effects.is_wrapping_up = True

    def ask(self, *interrupts: Interrupt, as_one: bool = False) -> Pending[list[Event | None]]:
        """Holds a framework's interrupts under `break interrupt`. An answer of None hands that one to the program."""
        return Pending(lambda mode: approvals.ask(self._call, interrupts, mode, as_one=as_one))

    def lacks(self, problem: str) -> Pending[None]:
        """Stops a replay at what the recording cannot answer. It returns if there is none, or if the user goes live."""
        return Pending(functools.partial(stop_for_lack, self._call, problem))

    # What the user can do at its holds.

    def refuse(self, reason: str, *words: str) -> None:
        self.spec.refuses = {**self.spec.refuses, **dict.fromkeys(words, reason)}

    def allow(self, *words: str) -> None:
        self.spec.refuses = {word: why for word, why in self.spec.refuses.items() if word not in words}
        self._call.refusals = {word: why for word, why in self._call.refusals.items() if word not in words}

    def warn(self, warning: str | None) -> None:
        self._call.warning = warning

    def may_hold(self, kind: str | None = None, *, after: bool = False) -> bool:
        """Whether a breakpoint of that kind is armed, such as `interrupt`, or `model` for this very call."""
        gate = self._call.session.gate
        if self._call.run_record.apart or not gate.is_armed():
            return False
        with gate.lock:
            armed = [each for each in gate.control.breakpoints.values() if each.kind == kind and each.after == after]
            if kind != self.kind:
                return kind is None or bool(armed)
            names = self.name, *self._call.spec.other_names
            return gate.control.is_stepping or any(each.matches_name(name) for each in armed for name in names)

    @property
    def is_in_replay(self) -> bool:
        """Whether a replay or a test's script answers the calls of its run."""
        return self._call.session.answers is not None and not self._call.run_record.apart

    # What the record shows.

    @shield.shielded
    def change_args(self, **changed: Any) -> None:
        """For the adapter's own change to a call that is still pending, such as a message that the user has said."""
        call = self._call
        call.args, call.args_edited = call.args | changed, True
        if call.id:
            arguments.capture_args(call)
            states.snapshot(call.run_record, call.parent or call)  # A replay repeats the `say` itself.

    def record_result(self, result: Any) -> None:
        """For a result that the framework delivers in an exception, such as a reply that fails its schema."""
        recording.set_result(self._call, result)
        if self.kind == "model":
            recording.count_usage(self._call)

    def add_chunk(self, chunk: Any) -> None:
        """For a call that is not itself a stream, but tells of its chunks through callbacks."""
        recording.stream_of(self._call).add(chunk)

    def emit(self, name: str, data: Any = None) -> None:
        Moment(self._call).emit(name, data)

    def begin_group(self, name: str | None = None) -> int:
        """For a subgraph in this step: the `group` of its steps and states. Unnamed, it is the step itself."""
        if name is None:
            return self._call.id
        return self._call.session.journal.write(Group(call=self._call.id, name=safe_text(name)))

    def end_group(self, group: int, error: BaseException | None = None) -> None:
        """An unnamed group ends with its step."""
        if group != self._call.id:
            is_failure = isinstance(error, Exception) and not self._call.is_interrupt(error)
            failure = capture_failure(error) if error is not None and is_failure else None
            self._call.session.journal.write(GroupEnd(call=self._call.id, group=group, error=failure))

    def report_usage(self, input_tokens: int | None, output_tokens: int | None, model: str | None = None) -> None:
        Moment(self._call).usage(input_tokens, output_tokens, model)

    @shield.fails_open
    def note(self, message: str) -> None:
        """Tells the user, in the timeline, of something that did not take effect."""
        self._call.session.journal.write(Fault(call=self._call.id, message=safe_text(message)))

    def snapshot(self) -> None:
        """Records the run's state, if it has changed, as this call's work."""
        if self._call.run_record.state is not None:
            states.record_state(self._call.run_record, self._call)


class RunHandle(Handle):
    _call: ActiveRun

    @property
    def spec(self) -> specs.Run:
        return self._call.spec

    def declare(self, graph: Graph) -> None:
        """Adds nodes and edges to its diagram."""
        recording.declare(self._call, graph)

    @shield.fails_open
    def offer_tools(self, tools: Iterable[ToolInfo]) -> None:
        """Makes them known to `tools` and `call`."""
        for tool in tools:
            list_tool(tool)

    def offer_name(self, kind: str, name: str) -> None:
        """Makes a `model` or a `state` known to `break` before it is used, where the diagram does not have it."""
        catalog.note(kind, name)

    def follow_state(self, state: Any, *, replays: bool | None = None) -> None:
        """From now on this is its state: a mutable object, a function that returns one, or None to let go of it."""
        run = self._call
        run.state, run.state_is_implied = state, False
        run.replays_state = run.replays_state if replays is None else replays

    def publish_state(
        self, state: Any, by: Handle, group: int | None = None, writers: dict[str, list[Handle]] | None = None
    ) -> Json:
        """For a run with `state_at`. Records the state as the work of that call, and returns it as recorded.

        A state that only a subgraph sees names its `group`. `writers` has the steps of each key that several wrote.
        """
        run = self._call
        with run.lock:
            is_first, run.state = not run.state, state
            ids = {safe_text(key): [each._call.id for each in steps] for key, steps in (writers or {}).items()}
            states.record_state(run, by._call, group=group, writers=ids)
            if is_first and state:
                run.state_at_last_stop = run.captured_state
            return run.captured_state

    def abort(self, reason: str) -> None:
        """As the console's `abort` does. It is for Ctrl-C, where a framework would wait for its held threads."""
        self._call.session.gate.abort(self._call.frame, reason)

    def on_end(self, callback: Callable[[], object]) -> None:
        """It is called just before the run's end is recorded."""
        self._call.on_end.append(callback)


def handle_for(spec: Spec, parent: Handle | None = None) -> Handle | None:
    """None while the hook is off, and for a request that is made inside a model call, which is that same call."""
    session = parent._call.session if parent else switch.session()
    if session is None:
        return None
    if isinstance(spec, specs.Run):
        run = placing.new_run(session, spec, parent._call if parent else placing.open_call(session))
        run.is_from_adapter = True
        return RunHandle(run)
    around = parent._call if parent else placing.enclosing_call(session)
    if spec.kind == "model" and placing.enclosing_model_call(around) is not None:
        return None
    call = placing.new_call(spec, around)
    call.is_from_adapter = True
    return Handle(call)
