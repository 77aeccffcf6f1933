"""`break interrupt`: an interrupt is answered where it was raised, and its node or tool starts over with the answer.

That is what LangGraph does on a resume too, but the graphs and nodes around it never notice.
"""

import itertools
import traceback
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langgraph import errors, types

from agent_hook.adapters.interrupts import hold_interrupts, hold_interrupts_async
from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.adapters.langgraph.inquiries import Entry, Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation, invocation_of
from agent_hook.adapters.langgraph.seams import ABILITIES
from agent_hook.locations import is_program_file
from agent_hook.questions import Event
from agent_hook.shield import shielded

_SCRATCHPAD = ("resume", "interrupt_counter", "call_counter", "subgraph_counter")


class InterruptibleCall(EditableCall):
    answers: list[Any] | None = None
    """The list that `interrupt()` reads its answers from, once the user has given one."""
    _rejection: str | None = None

    def can_answer(self, inquiry: Inquiry) -> bool:
        """False leaves the interrupt to the call around this one."""
        raise NotImplementedError

    def start_over(self) -> list[Any]:
        """Makes ready to run again from the top, and returns the list of answers that the next attempt reads."""
        raise NotImplementedError

    def answering(self, attempt: Callable[[], Any]) -> Any:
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

    @shielded
    def _inquiry_in(self, error: BaseException) -> Inquiry | None:
        invocation = invocation_of(self)
        if invocation is None:
            return None
        thread, asked = invocation.thread, interrupts_in(error)
        frames = list(traceback.walk_tb(error.__traceback__))
        if not asked:
            inquiry = thread.static if thread.static is not None and thread.static not in thread.offered else None
        elif frames[-1][0].f_code is types.interrupt.__code__ and thread.find(asked[0]) is None:
            lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
            inquiry = Inquiry(self, asked[0], next(filter(_is_program_line, reversed(lines)), None))
        else:
            return None
        if inquiry is None or not self.can_answer(inquiry):
            return None
        thread.offer(inquiry)
        return inquiry

    def _entries(self, inquiry: Inquiry) -> list[Entry]:
        rejection, self._rejection = self._rejection, None
        return shielded(inquiry.new_entries)(rejection) or []

    @shielded
    def _take(self, inquiry: Inquiry, events: Sequence[Event | None]) -> bool:
        invocation = invocation_of(self)
        if invocation is None or not is_answered(invocation, inquiry, events):
            return False
        self.answers = self.start_over()
        if not inquiry.is_static:
            self.answers.append(inquiry.resume_value())
        return True

    @shielded
    def _take_back(self, error: ValueError) -> bool:
        """An answer may fit the JSON Schema and still fail a validator of the `response_schema`. Then ask again."""
        if not self.answers or not errors.is_invalid_resume(error):
            return False
        self._rejection = f"the last answer was not accepted: {' '.join(str(error).split())}"
        self.start_over().pop()
        return True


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


def can_rewind(scratchpad: Any) -> bool:
    return ABILITIES.require(scratchpad, *_SCRATCHPAD, without="hold an interrupt inside the program's call")


def rewind(scratchpad: Any, *counters: str) -> None:
    """LangGraph tells a task's interrupts, tasks and subgraphs apart by counting them from its first line."""
    for counter in counters:
        object.__setattr__(scratchpad, counter, itertools.count().__next__)


def _is_program_line(place: str) -> bool:
    return is_program_file(place.rpartition(":")[0])
