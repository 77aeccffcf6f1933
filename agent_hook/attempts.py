"""Code that starts over once its interrupt is answered gets the outcomes of the calls that it had already made.

Such a call is not made, held or recorded again, so a replay meets it once too.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from agent_hook.capture.copying import copied
from agent_hook.capture.walk import capture
from agent_hook.control.stops import Branch
from agent_hook.protocol.values import ABSENT, Json, is_whole, same
from agent_hook.replay.flow import Delay, Flow
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.calls import Call

_MOST_OUTCOMES = 10_000
_POLL_SECONDS = 0.01


class Outcome:
    def __init__(self, call: "Call", is_unfinished: Callable[[BaseException], bool]) -> None:
        self.call = call
        self.branch = call.frame.branch
        self.args: Json = ABSENT
        """As the program gave them."""
        self.chunks: list[Any] = []
        self.error: BaseException | None = None
        self.is_whole = False
        self.answers_read = 0
        """Of those that the code around it has to its interrupts."""
        self._is_unfinished = is_unfinished
        self._as_returned: Any = ABSENT

    def settle(self, error: BaseException | None) -> None:
        call = self.call
        self.is_whole = error is None or (
            isinstance(error, Exception) and not call.is_interrupt(error) and not self._is_unfinished(error)
        )
        self.error = error if self.is_whole else None
        if call.kind == "tool" and is_whole(call.captured_result):
            with contextlib.suppress(Exception):  # A value of any shape.
                self._as_returned = copied(call.result)

    @property
    def result(self) -> Any:
        """The same object, unless the first attempt went on to change it."""
        call = self.call
        is_changed = self._as_returned is not ABSENT and not same(capture(call.result), call.captured_result)
        return copied(self._as_returned) if is_changed else call.result


class Attempts:
    """Of one piece of code. `outer` is code around it that would run it again."""

    def __init__(
        self, outer: "Attempts | None", is_unfinished: Callable[[BaseException], bool], skip_answer: Callable[[], Any]
    ) -> None:
        self._skip_answer = skip_answer
        self.out_of_reach: list[Call] = []
        """Tools that run in the program's own code, and so again at each attempt."""
        self._outer = outer
        self._is_unfinished = is_unfinished
        self._lock: threading.RLock = outer._lock if outer else threading.RLock()
        self._made: collections.deque[Outcome] = collections.deque(maxlen=_MOST_OUTCOMES)
        self._earlier: list[Outcome] = []
        self._is_catching_up = False
        self._asking_branch: Branch | None = None

    def start_over(self, asking_branch: Branch | None) -> None:
        """`asking_branch` is the thread or task that was interrupted, if `catch_up` will be called there."""
        with self._lock:
            self._earlier, self._asking_branch = [*self._made, *self._earlier], asking_branch
            self._is_catching_up = asking_branch is not None
            self._made.clear()

    def catch_up(self) -> None:
        """The code is past its interrupt. From here its calls are new, though those beside it may lag."""
        with self._lock:
            self._earlier = [each for each in self._earlier if each.branch is not self._asking_branch]
            self._is_catching_up = False

    def clear(self) -> None:
        with self._lock:
            self._made.clear()
            self._earlier = []

    def meet(self, call: "Call") -> Flow[Outcome | None]:
        """The outcome that stands for this call. Without one, the call's own is kept for the next attempt."""
        while (earlier := self._take(call)) is not None:
            while earlier.call.id and earlier.call.frame.ended is None:  # It ran beside the interrupt, and still does.
                yield Delay(_POLL_SECONDS)
            if earlier.is_whole:
                self._forget_calls_inside(earlier.call)
                for _ in range(earlier.answers_read):  # Or the next interrupt would get an answer meant for this call.
                    self._skip_answer()
                return earlier
        call.outcome = Outcome(call, self._is_unfinished)
        with self._lock:
            for attempts in self._lineage():
                attempts._made.append(call.outcome)
        return None

    def _lineage(self) -> Iterator["Attempts"]:
        attempts: Attempts | None = self
        while attempts is not None:
            yield attempts
            attempts = attempts._outer

    @shielded
    def _take(self, call: "Call") -> Outcome | None:
        with self._lock:
            passed = []
            for attempts in self._lineage():
                passed.append(attempts)
                if found := attempts._find(call):
                    attempts._earlier.remove(found)
                    found.branch = call.frame.branch
                    for each in passed:
                        each._made.append(found)
                    return found
        return None

    def _find(self, call: "Call") -> Outcome | None:
        named = [each for each in self._earlier if type(each.call) is type(call) and each.call.name == call.name]
        if not named:
            return None
        args = capture(call.args)
        # On the way to the interrupt, arguments may differ by a fresh id or the time, and the call is still that call.
        in_order = (each for each in named if self._is_catching_up and each.is_whole)
        return next((each for each in named if same(each.args, args)), None) or next(in_order, None)

    def _forget_calls_inside(self, call: "Call") -> None:
        with self._lock:
            for attempts in self._lineage():
                attempts._earlier = [each for each in attempts._earlier if call.frame not in each.call.frame.lineage()]
