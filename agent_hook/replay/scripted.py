"""Answers from queues that a test wrote."""

import collections
import copy
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NoReturn

from agent_hook.control.stops import Frame, Mode, Phase
from agent_hook.control.waiting import Verdict
from agent_hook.engine import answers
from agent_hook.engine.calls import ActiveRun, Call, Wait
from agent_hook.engine.flow import Flow
from agent_hook.engine.specs import Answer
from agent_hook.errors import Refused
from agent_hook.protocol.events import Graph

ANY_NAME = "*"


def _comparable_copy(value: Any) -> Any:
    """As it is now, since the agent goes on appending to its messages.

    What compares by identity, such as a client or a lock, is kept itself: no copy would equal it.
    """
    try:
        if type(value) in (list, tuple):
            return type(value)(map(_comparable_copy, value))
        if type(value) is dict:
            return {key: _comparable_copy(member) for key, member in value.items()}
        if not any("__eq__" in vars(cls) for cls in type(value).__mro__[:-1]):
            return value
        copied = copy.deepcopy(value)
        return value if (copied == value) is False else copied
    except Exception:  # A value of any shape.
        return value


class Script:
    is_live = False

    def __init__(
        self,
        queues: Mapping[str, Mapping[str, Iterable[Any]]],
        events: Iterable[Any],
        live: Iterable[str],
        fail: Callable[[str], NoReturn],
    ) -> None:
        self.states: list[str] = []
        """The steps and entered states, in order."""
        self.calls: list[tuple[str, dict[str, Any]]] = []
        """The name and arguments of each model and tool call, in order."""
        self._queues = {
            (kind, name): collections.deque(items) for kind, named in queues.items() for name, items in named.items()
        }
        self._events = collections.deque((event, None) if isinstance(event, str) else event for event in events)
        self._live = set(live)
        self._fail = fail

    def only_observes(self, tool: str) -> bool:
        return ("tool", tool) not in self._queues

    def at(self, call: Call, phase: Phase, mode: Mode) -> Flow[Verdict | None]:
        yield from ()
        if phase != "before" or call.kind == "function":
            return None
        if call.kind == "step":
            self.states.append(call.name)
            return None
        self.calls.append((call.name, {name: _comparable_copy(value) for name, value in call.args.items()}))
        if self._is_live(call) or call.is_entered or call.is_observed:
            return None
        queue = self._queues.get((call.kind, call.name), self._queues.get((call.kind, ANY_NAME)))
        if not queue:
            self._fail(f"the script has run dry: it has nothing for {call.kind} {call.name}")
        given = queue.popleft()
        if isinstance(given, type) and issubclass(given, BaseException):
            try:
                given = given()
            except TypeError:
                self._fail(
                    f"the script's {given.__name__} for {call.kind} {call.name} needs arguments: give an instance"
                )
        if isinstance(given, BaseException) and not isinstance(given, Exception):  # Such as a cancellation.
            return Verdict("raise", given)
        try:
            return Verdict(
                "answer", Answer(error=given) if isinstance(given, Exception) else answers.scripted(call, given)
            )
        except Refused as refusal:
            self._fail(f"the script's answer for {call.kind} {call.name} does not fit: {refusal}")

    def _is_live(self, call: Call) -> bool:
        """As in a replay, a glob matches only tools."""
        return call.name in self._live or (
            call.kind == "tool" and any(fnmatchcase(call.name, each) for each in self._live)
        )

    def entered(self, call: Call, frame: Frame, state: str, event: str | None) -> Flow[Verdict | None]:
        yield from ()
        self.states.append(state)
        return None

    def asked(self, site: Wait, mode: Mode) -> Flow[Verdict | None]:
        yield from ()
        if not self._events:
            if site.is_optional:
                return None
            self._fail(f"the script has run dry: it has no event for the wait for {' | '.join(site.question.accepts)}")
        try:
            return Verdict("replay", (site.question.read(*self._events.popleft()), 0.0))
        except Refused as refusal:
            self._fail(f"the script's event does not fit: {refusal}")

    def lacks(self, call: Call, problem: str, mode: Mode) -> Flow[Verdict | None]:
        yield from ()
        self._fail(problem)

    def declared(self, run: ActiveRun, graph: Graph) -> None:
        pass

    def really_ran(self, what: str) -> None:
        pass

    def has_notice(self, opening: str) -> bool:
        return False

    def allows_connections(self) -> bool:
        return False

    def knows_only_sdk_calls(self) -> bool:
        return True

    def has_one_implicit_run(self) -> bool:
        return True

    def ended(self, call: Call) -> None:
        pass
