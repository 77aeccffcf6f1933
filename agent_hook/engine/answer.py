"""The outcome that stands in for a call, and what gives it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from agent_hook.control.waiting import Verdict
from agent_hook.engine.flow import Flow
from agent_hook.protocol.events import Usage

if TYPE_CHECKING:
    from agent_hook.control.stops import Frame
    from agent_hook.engine.calls import Call
    from agent_hook.engine.recorded_run import ActiveRun
    from agent_hook.engine.waits import IdleSite
    from agent_hook.protocol.events import Graph


@dataclass
class Answer:
    result: Any = None
    error: Exception | None = None
    chunks: list[Any] | None = None
    """For a stream: what it yields before its result or its error."""
    usage: Usage | None = None
    was_left_early: bool = False
    """The recorded program stopped reading this stream, so its rest is unknown."""


class Answers(Protocol):
    """What stands in for the world: a replay, or a test's script. It never lets a fault of its own run a call."""

    def at(self, call: "Call", phase: str, mode: str) -> Flow[Verdict | None]:
        """At a call's stop point. Before it, the verdict `answer` carries an `Answer`."""

    def entered(self, call: "Call", frame: "Frame", state: str, event: str | None) -> Flow[Verdict | None]: ...

    def asked(self, site: "IdleSite", mode: str) -> Flow[Verdict | None]:
        """None leaves the run idle, for the user or the program to answer."""

    def lacks(self, call: "Call", problem: str, mode: str) -> Flow[Verdict | None]:
        """The program wants what was never recorded: more of a replayed stream, or a request inside `call`."""

    def declared(self, run: "ActiveRun", graph: "Graph") -> None: ...

    def ended(self, call: "Call") -> None: ...


def stop_for_lack(call: "Call", problem: str, mode: str) -> Flow[None]:
    """Stops a replay or a script at what it has no answer for. Returns if the user goes live."""
    answers = call.session.answers
    if answers is not None and (verdict := (yield from answers.lacks(call, problem, mode))):
        call.obey(verdict)
