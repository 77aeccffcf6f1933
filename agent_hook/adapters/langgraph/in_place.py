"""`break interrupt`: an interrupt is answered where it was raised, and the graphs around it never notice.

Sync code waits inside `interrupt()`, which then returns the answer. A coroutine cannot wait there without stopping its
loop, so it starts over with the answer, as on any LangGraph resume, and makes its calls again.
"""

import contextlib
import itertools
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from langgraph import errors, types

from agent_hook import kit
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Part, innermost_call, parts_around
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, RESUME, SCRATCHPAD, WRITE
from agent_hook.kit.values import is_program_file

SCRATCHPAD_FIELDS = ("resume", "interrupt_counter", "call_counter", "subgraph_counter")


class Asker(Part):
    """A node, a tool call or a router: code that may call `interrupt()`, and can start over with the answer."""

    noun: str
    can_block = False
    """Whether it was called as sync code, which may wait inside `interrupt()` even on an event loop's thread."""
    is_checkpointed = False
    """LangGraph saves its outcome, so code around it that starts over does not run it again."""
    times_asked = 0
    """How often its own code has called `interrupt()` on a scratchpad that `count_questions` watches."""
    waits: list[InterruptRequest]
    """Those that wait inside `interrupt()`, perhaps on a thread that a cancellation does not reach."""
    calls_made: Counter[str] | None = None
    """The models and tools that this attempt has called, by kind and name, and that starting over calls again."""
    _answers: list[Any] | None = None
    """The list that `interrupt()` reads its answers from, once the code has started over."""
    _is_asked_by_replay = False
    """The recording answers the decorated tool that asked, at its next attempt too, so nothing reads the answer."""
    _rejection: str | None = None

    def can_answer(self, request: InterruptRequest) -> bool:
        """False leaves the interrupt to the code around this."""
        raise NotImplementedError

    def start_over(self) -> list[Any]:
        """Makes ready to run again from the top, and returns the list of answers that the next attempt reads."""
        raise NotImplementedError

    def keep_answer(self, answer: Any) -> None:
        """Saves an answer that `interrupt()` returned on the spot, for when the program resumes a later interrupt."""
        raise NotImplementedError

    def note_channel_writes(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        """The code inside has written to the graph's channels through the config of that task."""

    def answering(self, attempt: Callable[[], Any]) -> Any:
        """Makes attempts until one ends otherwise than in an interrupt that the user answers."""
        with self._attempting(can_block=True):
            while True:
                try:
                    return attempt()
                except (errors.GraphInterrupt, ValueError) as error:
                    if not kit.follow(self._starts_over(error)):
                        raise

    async def answering_async(self, attempt: Callable[[], Awaitable[Any]]) -> Any:
        with self._attempting(can_block=False):
            while True:
                try:
                    return await attempt()
                except (errors.GraphInterrupt, ValueError) as error:
                    if not await kit.follow_async(self._starts_over(error)):
                        raise

    @contextlib.contextmanager
    def _attempting(self, *, can_block: bool) -> Iterator[None]:
        self.can_block, self.waits, self.calls_made = can_block, [], Counter()
        try:
            yield
        finally:
            for request in self.waits:
                request.withdraw()

    def _starts_over(self, error: Exception) -> kit.Flow[bool | None]:
        if isinstance(error, ValueError):
            return self._take_back(error)
        request = self._request_in(error)
        return request is not None and self._take(request, (yield request.ask(self._warning())))

    @kit.shielded
    def _request_in(self, error: BaseException) -> InterruptRequest | None:
        """None where code further in has offered the interrupt already, or where this code cannot answer it."""
        if self.invocation is None:
            return None
        thread, asked = self.invocation.thread, interrupts_in(error)
        frames = list(traceback.walk_tb(error.__traceback__))
        raiser = frames[-1][0].f_globals["__name__"]
        # Outside this package, the hook raises an interrupt only as the recorded error of a decorated tool.
        is_replayed = raiser.startswith("agent_hook.") and not raiser.startswith(str(__package__))
        if not asked:
            request = None if thread.static in thread.offered else thread.static
        elif (is_replayed or raiser == types.__name__) and thread.find(asked[0]) is None:
            places = ((frame.f_code.co_filename, line) for frame, line in reversed(frames))
            where = next((f"{file}:{line}" for file, line in places if is_program_file(file)), None)
            request, self._is_asked_by_replay = InterruptRequest(self.handle, asked[0], where), is_replayed
        else:
            return None
        if request is None or not self.can_answer(request):
            return None
        thread.offer(request)
        return request

    def _warning(self) -> str:
        rejection, self._rejection = self._rejection, None
        made = +(self.calls_made or Counter())
        calls = ", ".join(name if count == 1 else f"{name} ({count} calls)" for name, count in made.items())
        restart = f"this {self.noun} starts over with the answer, as on any resume"
        return "; ".join(filter(None, [rejection, f"{restart}, and these run again: {calls}" if calls else restart]))

    @kit.shielded
    def _take(self, request: InterruptRequest, events: Sequence[kit.Event | None]) -> bool:
        if self.invocation is None or not self.invocation.thread.take_answers(request, events):
            return False
        answers = self._next_attempt()
        if not (request.is_static or self._is_asked_by_replay):
            answers.append(request.resume_value())
        return True

    @kit.shielded
    def _take_back(self, error: ValueError) -> bool:
        """An answer may fit the JSON Schema and still fail a validator of the `response_schema`. Then ask again."""
        if not self._answers or not errors.is_invalid_resume(error):
            return False
        self._rejection = rejection_of(error)
        self._next_attempt().pop()
        return True

    def _next_attempt(self) -> list[Any]:
        self._answers, self.calls_made = self.start_over(), Counter()
        return self._answers


def askers_around(call: kit.Handle | None) -> Iterator[Asker]:
    """The tools that a call is in, and last their node or router, whose scratchpad they share."""
    for each in parts_around(call):
        if isinstance(each, Asker):
            yield each
            if each.noun != "tool":
                return


def count_for_restart(call: kit.Handle, change: int = 1) -> None:
    """Tells the code around a model or tool call that starting over would make that call again."""
    for each in parts_around(call.parent):
        if isinstance(each, Asker):
            if each.calls_made is not None:
                each.calls_made[f"{call.kind} {call.name}"] += change
            if each.is_checkpointed:
                return


def count_questions(scratchpad: Any) -> None:
    """Keeps `times_asked` for the code that calls `interrupt()` on this scratchpad, until that is rewound."""
    count: Any = getattr(scratchpad, "interrupt_counter", None)
    if count is None or getattr(count, "__module__", None) == __name__:
        return

    def counting() -> Any:
        if asker := next(askers_around(innermost_call()), None):
            asker.times_asked += 1
        return count()

    object.__setattr__(scratchpad, "interrupt_counter", counting)


def rejection_of(error: ValueError) -> str:
    return f"the last answer was not accepted: {' '.join(str(error).split())}"


def interrupts_in(error: BaseException) -> Sequence[types.Interrupt]:
    """Empty for a static interrupt."""
    return error.args[0] if error.args else ()


def can_rewind(scratchpad: object) -> bool:
    return all(hasattr(scratchpad, name) for name in SCRATCHPAD_FIELDS)


def rewind(scratchpad: object, *counters: str, to: int = 0) -> None:
    """LangGraph tells a task's interrupts, tasks and subgraphs apart by counting them from its first line."""
    for counter in counters:
        object.__setattr__(scratchpad, counter, itertools.count(to).__next__)


def save_answer(config: Any, answer: Any) -> None:
    """Adds the answer to those of the task, as `interrupt()` does."""
    answers = config[CONFIGURABLE][SCRATCHPAD].resume
    answers.append(answer)
    config[CONFIGURABLE][WRITE]([(RESUME, answers)])
