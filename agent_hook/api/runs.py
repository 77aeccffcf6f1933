"""`run(...)`, and the program's own way to answer a run that is idle."""

import threading
from collections.abc import Mapping
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, Self

from agent_hook.engine.position import OpenRun, current_run, entering_generator, generator_runs, rejoin_generators_run
from agent_hook.engine.questions import Question, cause_of
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.shield import fails_open, shielded

if TYPE_CHECKING:
    from agent_hook.api.run_records import RunRecord


class Run:
    """One run of an agent, as a context manager for `with` or `async with`."""

    def __init__(self, name: str, state: Any, machine: Mapping[str, Any] | None, thread_id: str | None) -> None:
        self.name = name
        self._state = state
        self._machine = machine
        self._thread_id = thread_id
        self._record: RunRecord | None = None
        self._outer: OpenRun | None = None
        self.enclosing_runs: tuple[OpenRun, ...] = ()
        self.generator: FrameType | None = None
        """While it is open, the frame of the generator that opened it."""
        self._lock = threading.RLock()
        self._questions: list[Question] = []
        self._last_question: Question | None = None
        self._early: list[tuple[str, Any]] = []
        self.has_ended = False

    @property
    def accepts(self) -> list[str]:
        """The events that the run is waiting for now. Empty when it is not idle."""
        with self._lock:
            return [name for question in self._questions for name in question.accepts]

    def send(self, name: str, data: Any = None) -> None:
        """Answers `wait_for_event`, from any thread. Raises `Refused` if the event or its payload does not fit."""
        with self._lock:
            if self.has_ended:
                raise Refused(f"the run {self.name} has ended")
            if self._questions:
                question = next((each for each in self._questions if each.knows(name)), self._questions[0])
                try:
                    event = question.read(name, data)
                except Refused as refusal:
                    self._note_refusal(name, cause_of(refusal), str(refusal), data)
                    raise
                question.answer(event)
                self.stop_asking(question)
            elif self._last_question is not None and self._last_question.knows(name):
                # Kept for later, a second click on "approve" would approve the next request unseen.
                message = f"the run {self.name} is not idle, and its last wait for {name} is over"
                self._note_refusal(name, "unknown-event", message, data)
                raise Refused(message)
            else:
                self._early.append((name, data))

    def ask(self, question: Question) -> None:
        """Offers the question the events that were sent early; those it does not accept are dropped."""
        with self._lock:
            self._questions.append(question)
            early, self._early = self._early, []
            for position, (name, data) in enumerate(early):
                if question.knows(name):
                    self._early = [later for later in early[position + 1 :] if not question.knows(later[0])]
                    self.send(name, data)
                    return
                self._note_refusal(
                    name, "unknown-event", "it was sent early, and the next wait has no use for it", data
                )

    @fails_open
    def _note_refusal(self, name: str, cause: str, message: str, data: Any) -> None:
        if self._record is not None:
            self._record.note_refusal(name, cause, message, data)

    def stop_asking(self, question: Question) -> None:
        with self._lock:
            if question in self._questions:
                self._questions.remove(question)
                self._last_question = question

    def __enter__(self) -> Self:
        rejoin_generators_run()
        outer = self._outer = current_run.get()
        self.enclosing_runs = tuple(run for run in (outer, *outer.enclosing_runs) if not run.has_ended) if outer else ()
        self.has_ended = False
        current_run.set(self)
        self._record = self._begin() if switch.is_on else None
        self.generator = entering_generator()
        if self.generator is not None:
            generator_runs.setdefault(self.generator, []).append((self, self._record.run if self._record else None))
        return self

    @shielded
    def _begin(self) -> "RunRecord | None":
        session = switch.session()
        if session is None:
            return None
        from agent_hook.api.run_records import RunRecord

        return RunRecord(session, self.name, self._state, self._machine, self._thread_id)

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if self._record is not None:
                self._record.hold_at_end(error)
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._leave(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if self._record is not None:
                await self._record.hold_at_end_async(error)
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._leave(error)

    def _leave(self, error: BaseException | None) -> None:
        self.has_ended = True
        generator, self.generator = self.generator, None
        if generator is not None:
            generator_runs[generator] = [each for each in generator_runs[generator] if each[0] is not self]
            if not generator_runs[generator]:
                del generator_runs[generator]
        current_run.set(self._outer)
        if self._record is not None:
            self._record.end(error)


def run(
    name: str = "run", *, state: Any = None, machine: Mapping[str, Any] | None = None, thread_id: str | None = None
) -> Run:
    """Groups the calls inside it.

    `state` is a mutable object, or a function that returns one. `machine` is an XState-shaped dict.
    Runs with the same `thread_id` are shown as one conversation.
    """
    return Run(name, state, machine, thread_id)
