"""`break interrupt`: an interrupt is answered where it was raised, and the graphs around it never notice.

Sync code waits inside `interrupt()`, which then returns the answer. A coroutine cannot wait there without stopping its
loop, so it starts over with the answer, as on any LangGraph resume, and makes its calls again.
"""

import contextlib
import dataclasses
import itertools
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from langgraph import errors, types

from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.adapters.langgraph.interrupt_requests import Entry, Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation, invocation_of
from agent_hook.adapters.langgraph.seams import ABILITIES, CONFIGURABLE, RESUME, SCRATCHPAD, WRITE
from agent_hook.api.functions import FunctionCall
from agent_hook.capture.locations import is_program_file
from agent_hook.control.waiting import Verdict
from agent_hook.engine.approvals import hold_interrupts, hold_interrupts_async
from agent_hook.engine.calls import Call
from agent_hook.engine.questions import Event
from agent_hook.protocol.nesting import outwards
from agent_hook.shield import shielded

_SCRATCHPAD = ("resume", "interrupt_counter", "call_counter", "subgraph_counter")


class InterruptibleCall(EditableCall):
    answers: list[Any] | None = None
    """The list that `interrupt()` reads its answers from, once the user has given one."""
    can_block = False
    """Whether its code may wait inside `interrupt()`."""
    is_checkpointed = False
    """LangGraph saves its outcome, so code around it that starts over does not run it again."""
    answers_read = 0
    """In this attempt."""
    waits: list[Entry]
    """Inside `interrupt()`, perhaps on a thread that a cancellation does not reach."""
    calls_made: Counter[str] | None = None
    """The models and tools that this attempt has called, by kind and name, and that starting over calls again."""
    _is_asked_by_replay = False
    """The recording answers the decorated tool that asked, at its next attempt too, so nothing reads the answer."""
    _rejection: str | None = None

    def can_answer(self, inquiry: Inquiry) -> bool:
        """False leaves the interrupt to the call around this one."""
        raise NotImplementedError

    def start_over(self) -> list[Any]:
        """Makes ready to run again from the top, and returns the list of answers that the next attempt reads."""
        raise NotImplementedError

    def keep_answer(self, answer: Any) -> None:
        """Saves one that `interrupt()` returned on the spot, for when the program resumes a later interrupt."""
        raise NotImplementedError

    def note_channel_writes(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        """The code inside has written to the graph's channels through the config of that task."""

    def answering(self, attempt: Callable[[], Any]) -> Any:
        with self._attempting(can_block=True):
            while True:
                try:
                    return attempt()
                except errors.GraphInterrupt as error:
                    inquiry = self._inquiry_in(error)
                    if inquiry is None or not self._take(inquiry, hold_interrupts(self._entries(inquiry))):
                        raise
                except ValueError as error:
                    if not self._take_back(error):
                        raise

    async def answering_async(self, attempt: Callable[[], Awaitable[Any]]) -> Any:
        with self._attempting(can_block=False):
            while True:
                try:
                    return await attempt()
                except errors.GraphInterrupt as error:
                    inquiry = self._inquiry_in(error)
                    if inquiry is None or not self._take(inquiry, await hold_interrupts_async(self._entries(inquiry))):
                        raise
                except ValueError as error:
                    if not self._take_back(error):
                        raise

    @contextlib.contextmanager
    def _attempting(self, *, can_block: bool) -> Iterator[None]:
        self.can_block, self.answers_read, self.waits, self.calls_made = can_block, 0, [], Counter()
        try:
            yield
        finally:
            for entry in self.waits:
                if entry.waiting is not None:
                    self.session.gate.release_if_open(entry.waiting.hold.id, Verdict("withdrawn"))

    @shielded
    def _inquiry_in(self, error: BaseException) -> Inquiry | None:
        invocation = invocation_of(self)
        if invocation is None:
            return None
        thread, asked = invocation.thread, interrupts_in(error)
        frames = list(traceback.walk_tb(error.__traceback__))
        raised_in = frames[-1][0]
        is_replayed = isinstance(raiser := raised_in.f_locals.get("self"), FunctionCall) and raiser.is_replayed
        if not asked:
            inquiry = thread.static if thread.static is not None and thread.static not in thread.offered else None
        elif (is_replayed or raised_in.f_globals["__name__"] == types.__name__) and thread.find(asked[0]) is None:
            lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
            inquiry = Inquiry(self, asked[0], next(filter(_is_program_line, reversed(lines)), None))
            self._is_asked_by_replay = is_replayed
        else:
            return None
        if inquiry is None or not self.can_answer(inquiry):
            return None
        thread.offer(inquiry)
        return inquiry

    def _entries(self, inquiry: Inquiry) -> list[Entry]:
        rejection, self._rejection = self._rejection, None
        warning = "; ".join(filter(None, (rejection, self._what_runs_again())))
        return shielded(inquiry.new_entries)(warning) or []

    def _what_runs_again(self) -> str:
        code = {"tool": "tool", "step": "node"}.get(self.kind, "router")
        calls = [
            name if count == 1 else f"{name} ({count} calls)"
            for name, count in (+(self.calls_made or Counter())).items()
        ]
        restart = f"this {code} starts over with the answer, as on any resume"
        return f"{restart}, and these run again: {', '.join(calls)}" if calls else restart

    @shielded
    def _take(self, inquiry: Inquiry, events: Sequence[Event | None]) -> bool:
        invocation = invocation_of(self)
        if invocation is None or not is_answered(invocation, inquiry, events):
            return False
        is_read = not (inquiry.is_static or self._is_asked_by_replay)
        self.answers = self._next_attempt()
        if is_read:
            self.answers.append(inquiry.resume_value())
        return True

    @shielded
    def _take_back(self, error: ValueError) -> bool:
        """An answer may fit the JSON Schema and still fail a validator of the `response_schema`. Then ask again."""
        if not self.answers or not errors.is_invalid_resume(error):
            return False
        self._rejection = rejection_of(error)
        self._next_attempt().pop()
        return True

    def _next_attempt(self) -> list[Any]:
        answers = self.start_over()
        self.answers_read, self.calls_made = 0, Counter()
        return answers


def count_for_restart(call: Call, change: int = 1) -> None:
    """Tells the code around a model or tool call that starting over would make that call again."""
    for each in outwards(call.parent):
        if isinstance(each, InterruptibleCall):
            if each.calls_made is not None:
                each.calls_made[f"{call.kind} {call.name}"] += change
            if each.is_checkpointed:
                return


def askers_around(call: Call | None) -> Iterator[InterruptibleCall]:
    """The tools that the running code is in, and last its node or router. They share that one's scratchpad."""
    for each in outwards(call):
        if isinstance(each, InterruptibleCall):
            yield each
            if each.kind != "tool":
                return


def rejection_of(error: ValueError) -> str:
    return f"the last answer was not accepted: {' '.join(str(error).split())}"


def is_answered(invocation: Invocation, inquiry: Inquiry, events: Sequence[Event | None]) -> bool:
    for entry, event in zip(inquiry.entries, events, strict=False):
        entry.answer = event
    if events and inquiry.is_answered:
        invocation.thread.forget(inquiry)
        return True
    if any(events):
        invocation.run.note("these approvals are one interrupt, so the program got them all, the answered ones too")
    return False


def interrupts_in(error: BaseException) -> Sequence[Any]:
    """Empty for a static interrupt."""
    return error.args[0] if error.args else ()


def can_hold_interrupts() -> bool:
    """Checked when the adapter is installed, so that `break interrupt` cannot pass in silence later."""
    from langgraph._internal._scratchpad import PregelScratchpad

    without = "hold an interrupt inside the program's call"
    for cls, needed in ((PregelScratchpad, _SCRATCHPAD), (types.Interrupt, ("response_schema",))):
        if missing := set(needed) - {field.name for field in dataclasses.fields(cls)}:
            ABILITIES.lose(f"{cls.__name__}.{min(missing)}", without)
            return False
    return ABILITIES.require(errors, "is_invalid_resume", without=without)


def can_rewind(scratchpad: Any) -> bool:
    return all(hasattr(scratchpad, name) for name in _SCRATCHPAD)


def rewind(scratchpad: Any, *counters: str, to: int = 0) -> None:
    """LangGraph tells a task's interrupts, tasks and subgraphs apart by counting them from its first line."""
    for counter in counters:
        object.__setattr__(scratchpad, counter, itertools.count(to).__next__)


def save_answer(config: Any, answer: Any) -> None:
    """Among those of the task, as `interrupt()` does."""
    answers = config[CONFIGURABLE][SCRATCHPAD].resume
    answers.append(answer)
    config[CONFIGURABLE][WRITE]([(RESUME, answers)])


def _is_program_line(place: str) -> bool:
    return is_program_file(place.rpartition(":")[0])
