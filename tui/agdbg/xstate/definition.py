"""A machine's definition as a client sent it: without its functions, and perhaps cut short."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from agdbg.xstate.messages import Fields
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Graph
from agent_hook.statechart.reading import read_machine

_CUT = ("[Object]", "[Array]")
_OUTCOMES = ("always", "onDone", "onError", "onSnapshot")


def _code() -> None:
    """Stands for a transition that was a function, or was cut: `read_machine` takes it to lead anywhere."""


def is_machine(config: Any) -> bool:
    return isinstance(config, dict) and bool(config.keys() & {"states", "on", "initial", "invoke"})


class Definition:
    def __init__(self, config: Fields, *, hides_functions: bool) -> None:
        """`hides_functions` is for XState 6, whose function transitions the stock SDK leaves out without a trace.

        Raises `TypeError` for a definition of another shape.
        """
        self.hides_functions = hides_functions
        self.is_cut = False
        self.actor_names: dict[str, str] = {}
        """For the ids that XState makes up, such as `0.agent.draft`."""
        self.awaiting: set[str | None] = set()
        """The states that wait for a child's result. None is the machine itself."""
        self.coded_events: dict[str | None, list[str]] = {}
        """What each state handles without an edge to show for it."""
        graph = read_machine(self._state(config, None, str(config.get("id", "(machine)"))), "statechart")
        self.graph = _trusting(graph) if hides_functions or self.is_cut else graph

    def _part(self, value: Any) -> Fields:
        self.is_cut |= value in _CUT
        return value if isinstance(value, dict) else {}

    def _state(self, value: Any, path: str | None, default_id: str) -> Fields:
        config = self._part(value)
        state = self._with_outcomes(config)
        for key in ("on", "after"):
            state[key] = {event: self._transition(each) for event, each in self._part(config.get(key)).items()}
        self.coded_events[path] = [
            safe_text(event) for event, options in state["on"].items() if path is None or _code in options
        ]
        state["invoke"] = list(self._invocations(config, path, str(config.get("id", default_id))))
        state["states"] = {
            name: self._state(child, safe_text(f"{path}.{name}" if path else name), f"{default_id}.{name}")
            for name, child in self._part(config.get("states")).items()
        }
        return state

    def _invocations(self, config: Fields, path: str | None, state_id: str) -> Iterator[Fields]:
        invoked = config.get("invoke") or []
        for index, each in enumerate(map(self._part, invoked if isinstance(invoked, list) else [invoked])):
            source = each.get("src")
            if isinstance(source, dict):
                source = (source["config"] if isinstance(source.get("config"), dict) else source).get("id")
            is_named = isinstance(source, str) and source not in (*_CUT, "(machine)")
            name = source if is_named else each.get("id") or (path or "actor").rpartition(".")[2]
            self.actor_names[f"{index}.{state_id}"] = str(name)
            if "onDone" in each or self.hides_functions:
                self.awaiting.add(path)
            yield self._with_outcomes(each) | {"src": str(name)}

    def _with_outcomes(self, config: Fields) -> Fields:
        return config | {key: self._transition(config[key]) for key in _OUTCOMES if key in config}

    def _transition(self, value: Any) -> list[Any]:
        options = value if isinstance(value, list) else [value]
        return [self._option(each, is_last=number == len(options)) for number, each in enumerate(options, 1)]

    def _option(self, option: Any, *, is_last: bool) -> Any:
        details = option if isinstance(option, dict) else {"target": option}
        if details.get("target") in _CUT:
            self.is_cut = True
            return _code
        if details.keys() == {"type"} or "to" in details:  # A function arrives as its name.
            return _code
        guard = details.get("guard")
        # Only a guard lets the next option be reached, so here the client has dropped an inline one.
        if guard in _CUT or guard == {"type": ""} or (guard is None and not is_last):
            return details | {"guard": "guard"}
        return details


def _trusting(graph: Graph) -> Graph:
    """What was not sent must not be reported as missing."""
    return replace(
        graph,
        nodes=[
            replace(node, dynamic=not node.final, invokes=tuple(replace(i, has_on_error=True) for i in node.invokes))
            for node in graph.nodes
            if node.kind == "state"
        ],
        invokes=tuple(replace(each, has_on_error=True) for each in graph.invokes),
    )
