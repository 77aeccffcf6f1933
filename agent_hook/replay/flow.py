"""Replay decides in generators that yield what to wait for, so one piece of logic serves sync and async calls."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.control.waiting import Verdict, Waiting

if TYPE_CHECKING:
    from agent_hook.calls import Call
    from agent_hook.control.stops import Frame
    from agent_hook.idle_site import IdleSite
    from agent_hook.protocol.events import Graph
    from agent_hook.recorded_run import RecordedRun

T = TypeVar("T")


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


def follow(flow: Flow[T]) -> T:
    try:
        waitable = next(flow)
        while True:
            waitable = flow.send(waitable.wait())
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]


async def follow_async(flow: Flow[T]) -> T:
    try:
        waitable = next(flow)
        while True:
            waitable = flow.send(await waitable.wait_async())
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
