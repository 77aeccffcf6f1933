"""Lets one piece of logic serve sync and async calls.

A flow is a generator. It yields each thing that takes time, and is sent that thing's result or thrown its exception.
"""

from collections.abc import Awaitable, Generator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.control.waiting import Verdict, Waiting

if TYPE_CHECKING:
    from agent_hook.calls import Call
    from agent_hook.control.stops import Frame
    from agent_hook.idle_site import IdleSite
    from agent_hook.protocol.events import Graph
    from agent_hook.recorded_run import RecordedRun

T = TypeVar("T")


class Waitable(Protocol):
    def wait(self) -> Any: ...

    def wait_async(self) -> Awaitable[Any]: ...


class Delay:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def wait(self) -> Verdict:
        return Mailbox[Verdict]().get(deadline_after(self._seconds)) or Verdict("timeout")

    async def wait_async(self) -> Verdict:
        return await Mailbox[Verdict]().get_async(deadline_after(self._seconds)) or Verdict("timeout")


Flow: TypeAlias = Generator[Waiting | Delay, Verdict, T]


class Answers(Protocol):
    """What stands in for the world: a replay, or a test's script. It never lets a fault of its own run a call."""

    def at(self, call: "Call", phase: str, mode: str) -> Flow[Verdict | None]:
        """At a call's stop point. Before it, the verdict `answer` carries an `Answer`."""

    def entered(self, call: "Call", frame: "Frame", state: str, event: str | None) -> Flow[Verdict | None]: ...

    def asked(self, site: "IdleSite", mode: str) -> Flow[Verdict | None]:
        """None leaves the run idle, for the user or the program to answer."""

    def lacks(self, call: "Call", problem: str, mode: str) -> Flow[Verdict | None]:
        """The program wants what was never recorded: more of a replayed stream, or a request inside `call`."""

    def declared(self, run: "RecordedRun", graph: "Graph") -> None: ...

    def ended(self, call: "Call") -> None: ...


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
