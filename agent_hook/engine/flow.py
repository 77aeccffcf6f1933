"""Lets one piece of logic serve sync and async calls.

A flow is a generator. It yields each thing that takes time, and is sent that thing's result or thrown its exception.
`follow` carries a flow out by blocking, and `follow_async` by awaiting.
"""

import inspect
from collections.abc import Awaitable, Callable, Generator
from typing import Any, Protocol, TypeAlias, TypeVar

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.control.waiting import Verdict

T = TypeVar("T")


class Waitable(Protocol):
    def wait(self) -> Any: ...

    def wait_async(self) -> Awaitable[Any]: ...


Flow: TypeAlias = Generator[Waitable, Any, T]


class Delay:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._mailbox = Mailbox[Verdict]()

    def cut_short(self) -> None:
        self._mailbox.put(Verdict("timeout"))

    def wait(self) -> Verdict:
        return self._mailbox.get(deadline_after(self._seconds)) or Verdict("timeout")

    async def wait_async(self) -> Verdict:
        return await self._mailbox.get_async(deadline_after(self._seconds)) or Verdict("timeout")


class Turn(Delay):
    """A wait behind another call. Thousands may wait at once, so it leaves the watch for signals to the first."""

    async def wait_async(self) -> Verdict:
        return await self._mailbox.get_async(deadline_after(self._seconds), nap=self._seconds) or Verdict("timeout")


class Outcome:
    """A value or an error. The program's errors travel as data, because a generator would alter a `StopIteration`."""

    __slots__ = ("error", "value")

    def __init__(self, value: Any = None, error: BaseException | None = None) -> None:
        self.value = value
        self.error = error

    def take_error(self) -> BaseException | None:
        """Its traceback may hold this object, and such a cycle would delay the program's finalizers."""
        error, self.error = self.error, None
        return error

    def unwrap(self) -> Any:
        if self.error is None:
            return self.value
        error, context = self.error, self.error.__context__
        self.error = None
        try:
            raise error
        finally:
            # Raising it again must not replace its context with whatever the caller is handling.
            object.__setattr__(error, "__context__", context or error.__context__)  # Its class may be frozen.
            del error, context


class Invoke:
    """Runs the program's own code, and gives an `Outcome`."""

    __slots__ = ("_function",)

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function

    def wait(self) -> Outcome:
        try:
            return Outcome(self._function())
        except Exception as error:
            return Outcome(error=error)

    async def wait_async(self) -> Outcome:
        try:
            value = self._function()
            return Outcome(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            return Outcome(error=error)


def follow(flow: Flow[T]) -> T:
    try:
        waitable = next(flow)
        while True:
            try:
                outcome = waitable.wait()
            except BaseException as error:
                waitable = flow.throw(error)
            else:
                waitable = flow.send(outcome)
    except StopIteration as stop:
        returned: T = stop.value
        return returned


async def follow_async(flow: Flow[T]) -> T:
    try:
        waitable = next(flow)
        while True:
            try:
                outcome = await waitable.wait_async()
            except BaseException as error:
                waitable = flow.throw(error)
            else:
                waitable = flow.send(outcome)
    except StopIteration as stop:
        returned: T = stop.value
        return returned
