"""Lets one piece of logic serve sync and async calls.

A flow is a generator. It yields each thing that takes time, and is sent that thing's result or thrown its exception.
"""

from collections.abc import Awaitable, Generator
from typing import Any, Protocol, TypeAlias, TypeVar

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.control.waiting import Verdict, Waiting

T = TypeVar("T")


class Waitable(Protocol):
    def wait(self) -> Any: ...

    def wait_async(self) -> Awaitable[Any]: ...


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


Flow: TypeAlias = Generator[Waiting | Delay, Verdict, T]


def follow(flow: Generator[Waitable, Any, T]) -> T:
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


async def follow_async(flow: Generator[Waitable, Any, T]) -> T:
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
