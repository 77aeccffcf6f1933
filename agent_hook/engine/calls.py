"""One step, model call or tool call: its record, and its way through the stop points.

Decorators and adapters both describe their work as a `Call`, and then `run` or `run_async` it.
"""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_error, describe_types
from agent_hook.codec.reviving import revive, revive_error
from agent_hook.control import catalog
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.waiting import Verdict, Waiting
from agent_hook.engine.answer import Answer
from agent_hook.engine.chunks import AFTER_CHUNKS, ChunkRecorder
from agent_hook.engine.flow import follow, follow_async
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.position import current_branch, current_call
from agent_hook.errors import Aborted
from agent_hook.protocol.events import End, Failure, Start, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, same
from agent_hook.shield import fails_open, shielded

if TYPE_CHECKING:
    from agent_hook.engine.recorded_run import ActiveRun
    from agent_hook.engine.side_effects import Footprint
    from agent_hook.process.session import Session


class Call:
    refusals: Mapping[str, str] = {}
    """Console words that cannot take effect on this call, each with the reason."""
    warning: str | None = None
    """Shown on each of its holds."""
    sources: list[str] | None = None
    goes_on_when_awaited = False
    """Set by `invoke` when it returns a coroutine, whose outcome is then the call's."""
    was_answered_by_hand = False
    is_replayed = False
    is_observed = False
    """The hook sees this tool call but cannot skip it, so it really runs in a replay too."""
    is_entered = False
    """A tool whose work is all calls that the hook sees, such as an agent: a replay answers those instead."""
    result_is_compared = False
    """In a replay, where it ends a run. Not where it is a framework's bookkeeping, or an update of the state."""
    args_are_copies = False
    is_decorated = False
    usage_inside: Usage | None = None
    """What the requests made inside a model call used, in case it has no usage of its own."""
    defined_at: str | None = None
    """The place to show when no line of the program is on the stack."""
    requested_tools: tuple["Call", ...] = ()
    """Of a run: the observed calls that a model has asked for, and that have no result yet."""
    _carries_out: "Call | None" = None
    # Defaults on the class cost a call nothing.
    where: str | None = None
    error: BaseException | None = None
    usage: Usage | None = None
    args_edited = False
    footprint: "Footprint | None" = None
    _usage_counted = False
    _chunks: ChunkRecorder | None = None
    _errors_inside: tuple[tuple[int, int], ...] = ()

    def __init__(
        self, session: "Session", kind: str, name: str, args: dict[str, Any], *, parent: "Call | None" = None
    ) -> None:
        self.session = session
        self.kind = kind
        self.name = name
        self.args = args
        self.parent = parent = parent or (None if kind == "run" else session.enclosing_call())
        self.frame: Frame = Frame(parent.frame if parent else None, current_branch(session.journal.seq))
        self.id = 0
        self.captured_args: Json = None
        self.result: Any = None
        self.captured_result: Json = None
        self.pending = True
        """Whether the function is still to be called: false once skipped or done, true again on `retry`."""
        self._recorded_result: Json = None
        self._outer: Call | None = None
        if parent is not None:
            self.run_record: ActiveRun = parent.run_record

    # What a decorator or an adapter may override.

    def argument_types(self) -> Any:
        """A `Fields`, a JSON Schema, or `Any`."""
        return Any

    def result_type(self) -> Any:
        return Any

    def check_arguments(self, edited: dict[str, Any]) -> None:
        """Sees a copy of `args` with an edit before it applies, and may raise `Refused`."""

    def is_interrupt(self, error: BaseException) -> bool:
        """Whether the exception is a framework's way to pause or to route, rather than a failure."""
        return False

    def stands_for(self, kind: str, name: str, function: Callable[..., Any]) -> bool:
        """Whether a decorated function called directly inside is this very call, not to be counted twice."""
        return False

    def takes_as_body(self, call: "Call") -> bool:
        """Whether that tool call is the program carrying out this observed one, not to be counted twice."""
        return False

    # Replay. An adapter overrides these where its result alone does not make the framework's object again.

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        """What `revive` will need beside the captured result."""
        if isinstance(error, Exception | SystemExit):
            return {"error": describe_error(error)}
        is_plain = error is not None or type(self.result) is str
        types = None if is_plain else describe_types(self.result, self.captured_result)
        return {"types": types} if types else {}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        """The recorded outcome as live objects. Raises `Refused` for what was not recorded whole."""
        if failure is not None:
            return Answer(error=revive_error(failure, described.get("error")))
        return Answer(revive(result, described.get("types"), ("result",)))

    def scripted(self, given: Any) -> Answer:
        """A test's answer, read as the console's `return` reads its value."""
        stop = self.run_record.stop(self, self.frame, self.kind, self.name, "before")
        return Answer(self.site(stop).new_result(given) if same(capture(given), given) else given)

    def take_answer(self, answer: Answer) -> str | None:
        """Stands the answer in for the call, as `return` or `raise` would, and names the stop point that follows."""
        self.is_replayed = self.was_answered_by_hand = True
        self.usage = answer.usage
        return self.succeed(answer.result) if answer.error is None else self.fail(answer.error)

    # The way through the stop points.

    def run(self, invoke: Callable[[], Any]) -> Any:
        """`invoke` must read `self.args` when it is called, since the user may have edited them."""
        with self:
            self.hold("before")
            while self.pending:
                try:
                    result = invoke()
                except Exception as error:
                    self.hold(self.fail(error))
                    if self.error is error:
                        raise
                else:
                    if self.goes_on_when_awaited:
                        return self._go_on(result, invoke)
                    self.hold(self.succeed(result))
            return self.result

    async def _go_on(self, first: Awaitable[Any], invoke: Callable[[], Any]) -> Any:
        attempts = [first]
        return await self.run_async(lambda: attempts.pop() if attempts else invoke())

    async def run_async(self, invoke: Callable[[], Awaitable[Any]]) -> Any:
        has_begun = self.goes_on_when_awaited
        with self:
            self.goes_on_when_awaited = False
            await self.hold_async(None if has_begun else "before")
            while self.pending:
                try:
                    result = await invoke()
                except Exception as error:
                    await self.hold_async(self.fail(error))
                    if self.error is error:
                        raise
                else:
                    await self.hold_async(self.succeed(result))
            return self.result

    def succeed(self, result: Any) -> str:
        self.pending = False
        self.set_result(result)
        if self.kind == "model":
            self._count_usage()
        return "after"

    def finish_stream(self) -> str:
        """Like `succeed`, with the chunks so far as the result."""
        self.pending, self.refusals = False, {**self.refusals, **AFTER_CHUNKS}
        self.chunks.flush()
        self.captured_result = self._recorded_result = self.chunks.whole()
        self._count_usage()
        return "after"

    def fail(self, error: BaseException) -> str | None:
        self.pending, self.error = False, error
        if self.parent is not None and (self.kind != "function" or not self.raised_it(error)):
            self.parent._errors_inside = (*self.parent._errors_inside[-15:], _error_identity(error))
        return None if self.is_interrupt(error) else "error"

    def raised_it(self, error: BaseException) -> bool:
        """False for an exception on its way out of a call inside, where it already met `break error`."""
        return _error_identity(error) not in self._errors_inside

    def hold(self, phase: str | None) -> None:
        if self.run_record.lets_pass(self.frame):
            return
        if arrival := self._arrive(phase, "blocking"):
            self.obey(arrival.wait() if isinstance(arrival, Waiting) else arrival)
        answers = self.session.answers
        if answers is not None and phase is not None and (verdict := follow(answers.at(self, phase, "blocking"))):
            if verdict.how != "answer":
                self.obey(verdict)
            else:
                self.hold(self.take_answer(verdict.value))
                self._raise_answer(verdict.value)

    async def hold_async(self, phase: str | None) -> None:
        if self.run_record.lets_pass(self.frame):
            return
        if arrival := self._arrive(phase, "awaiting"):
            self.obey(await arrival.wait_async() if isinstance(arrival, Waiting) else arrival)
        answers = self.session.answers
        if answers is not None and phase and (verdict := await follow_async(answers.at(self, phase, "awaiting"))):
            if verdict.how != "answer":
                self.obey(verdict)
            else:
                await self.hold_async(self.take_answer(verdict.value))
                self._raise_answer(verdict.value)

    def _raise_answer(self, answer: Answer) -> None:
        if answer.error is not None and self.error is answer.error:
            raise answer.error

    @shielded
    def _arrive(self, phase: str | None, mode: str) -> Waiting | Verdict | None:
        if phase is None or self.kind == "function":
            return None
        if phase != "before":
            self.run_record.snapshot(self)
        return self.run_record.arrive(self, self.frame, self.kind, self.name, phase, mode, self.site)

    def site(self, stop: Stop) -> CallSite:
        return CallSite(self, stop)

    def obey(self, verdict: Verdict) -> None:
        if verdict.how == "abort":
            raise Aborted
        if verdict.how == "raise":
            raise verdict.value
        if verdict.how == "return":
            if self.kind == "model" and not self._usage_counted:  # A made-up reply cost nothing.
                self.usage = Usage(input_tokens=0, output_tokens=0)
            self.pending, self.error, self.was_answered_by_hand = False, None, True
            self.set_result(verdict.value)
        elif verdict.how == "retry":
            self.end(self.error)
            self.is_replayed = self.was_answered_by_hand = False
            self.pending, self.error, self.usage, self._chunks, self._usage_counted = True, None, None, None, False
            self.result = self.captured_result = self._recorded_result = self.usage_inside = self.frame.ended = None
            self.begin()

    # The record.

    def __enter__(self) -> Self:
        if not self.goes_on_when_awaited:
            self.begin()
        self._outer = current_call.get()
        current_call.set(self)
        return self

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        # Not `reset`: a generator or a fixture may leave in another context than it entered in.
        current_call.set(self._outer)
        if not self.goes_on_when_awaited:
            self.end(error)

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Makes this the current call for a while, between `begin` and `end`."""
        outer = current_call.get()
        current_call.set(self)
        try:
            yield
        finally:
            current_call.set(outer)

    @shielded
    def begin(self) -> None:
        run = self.run_record
        self.where = self.where or calling_line() or self.defined_at
        if run.requested_tools and self.kind == "tool" and not self.id:
            self._carries_out = next((it for it in run.requested_tools if it.takes_as_body(self)), None)
        around = self._carries_out or self.parent
        if self._carries_out is None:
            run.note_start(self)
        else:
            run.snapshot(self.parent or self)
        self.captured_args, recorded = run.capture_args(self)
        start = Start(
            call=around.id if around else None,
            kind="function" if self._carries_out else self.kind,
            is_tool=self._carries_out is not None,
            name=_recorded_name(self.kind, self.name),
            args=recorded,
            where=self.where,
            retry_of=self.id or None,
            branch=self.frame.side_branch,
            sources=self.sources,
            is_observed=self.is_observed,
            is_entered=self.is_entered,
        )
        self.id = self.frame.started = self.session.journal.write(start)

    @shielded
    def set_result(self, result: Any) -> None:
        self.result = result
        if self.kind == "step":
            if result is self.run_record.state:  # It is recorded as the state, which must be as the step left it.
                self.run_record.snapshot(self)
            self.captured_result, self._recorded_result = self.run_record.capture_tracked(("step", "→"), result)
        else:
            self.captured_result = self._recorded_result = capture(result, self.run_record.recent)

    @property
    def chunks(self) -> ChunkRecorder:
        self._chunks = self._chunks or ChunkRecorder(self.session.journal, self.id)
        return self._chunks

    @shielded
    def _count_usage(self) -> None:
        if self.kind == "model" and not self._usage_counted:
            self._usage_counted = True
            streamed = self._chunks.usage if self._chunks else None
            self.usage = self.usage or read_usage(self.captured_result) or streamed or self.usage_inside
            asked_for = self.args.get("model")
            if self.usage is not None and self.usage.model is None and isinstance(asked_for, str):
                self.usage.model = safe_text(asked_for)
            self.run_record.count_usage(self.usage, self.name)
            if self.usage is None or None in (self.usage.input_tokens, self.usage.output_tokens):
                model = safe_text(asked_for) if isinstance(asked_for, str) else self.name
                self.run_record.estimate_usage(self.usage, model, self.captured_args, self.captured_result)

    @fails_open
    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is not None:
            return
        if self._chunks is not None:
            self._chunks.flush()
            if self._recorded_result is None:
                self._recorded_result = self._chunks.whole()
        if self.kind == "model" and (error is None or (self._chunks and self._chunks.usage)):
            self._count_usage()
        if self.run_record.state is not None:
            self.run_record.snapshot(self)
        status = "ok" if error is None and not self.is_observed else self._status(error)
        end = End(
            call=self.id,
            status=status,
            result=self._recorded_result,
            error=capture_failure(error) if error is not None and status != "ok" else None,
            usage=self.usage,
            answer=self._answer(error) if self.kind in ("model", "tool") else None,
            footprint=self.footprint and self.run_record.note_end(self, status),
            is_replayed=self.is_replayed,
        )
        self.frame.ended = self.session.journal.write(end)
        self.error = None  # Its traceback holds this call, and that cycle would delay the program's finalizers.
        if self.session.answers is not None:
            self.session.answers.ended(self)
        if self.parent is not None and self.parent.frame.aborted and self.parent is self.session.implicit_run:
            self.session.end_implicit_run(error)

    def _answer(self, error: BaseException | None) -> Json:
        try:
            return self.describe_answer(error) or None
        except Exception:  # A value of any shape: then only its replay is lost.
            return {"types": {"partial": True}}

    def _status(self, error: BaseException | None) -> str:
        if error is None or (isinstance(error, SystemExit) and not error.code and self.kind not in ("model", "tool")):
            return "ok"
        if isinstance(error, Aborted) or (self.frame.aborted_run is not None and not isinstance(error, Exception)):
            return "aborted"
        if self.is_interrupt(error):
            return "interrupted"
        return "error" if isinstance(error, Exception | SystemExit) else "cancelled"


@functools.lru_cache(maxsize=4096)
def _recorded_name(kind: str, name: str) -> str:
    catalog.note(kind, name)
    return safe_text(name)


def _error_identity(error: BaseException) -> tuple[int, int]:
    """Stands for an exception without keeping it alive. An address alone is soon reused, so add where it began."""
    origin = error.__traceback__
    while origin is not None and origin.tb_next is not None:
        origin = origin.tb_next
    return id(error), hash((origin.tb_frame.f_code, origin.tb_lasti)) if origin else 0
