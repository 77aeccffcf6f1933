"""Reads a machine's class into a chart."""

import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from statemachine.state import HistoryState, State
from statemachine.statemachine import StateChart
from statemachine.transition import Transition

from agent_hook.kit import Edge, Node
from agent_hook.kit.statecharts import Chart, Invoked
from agent_hook.kit.values import safe_text

ERROR = "error.execution"
_OWN_EVENTS = {
    "done": ("done.state", "done.invoke", "done_state_", "done_invoke_"),
    "error": (ERROR, "error_execution"),
}
_charts: weakref.WeakKeyDictionary[type, Chart] = weakref.WeakKeyDictionary()


def chart_of(machine: StateChart[Any]) -> Chart:
    if type(machine) not in _charts:
        _charts[type(machine)] = _read_chart(machine)
    return _charts[type(machine)]


def _read_chart(machine: StateChart[Any]) -> Chart:
    chart = Chart()
    for state in walk_states(type(machine).states):
        node = Node(
            id=state_id(state),
            name=safe_text(state.id),
            parent=state_id(state.parent) if state.parent else None,
            initial=bool(state.initial),
            final=bool(state.final),
            parallel=bool(state.parallel),
            history=bool(state.is_history),
            deep=isinstance(state, HistoryState) and state.type.is_deep,
            invokes=_invoked(machine, state),
        )
        chart.add_state(node, state.value)
        for transition in (each for each in state.transitions if not each.initial):
            for event in _events(transition):
                outcome = own_event(event)
                targets = [state_id(target) for target in transition.targets]
                for target in targets or [node.id]:
                    edge = Edge(
                        source=node.id,
                        target=target,
                        event=outcome or (event and safe_text(event)),
                        guard=_guard(transition),
                        awaits="" if not outcome else "final" if str(event)[5:].startswith("state") else "child",
                        also=tuple(other for other in targets if other != target),
                        is_internal=not targets or (targets == [node.id] and bool(transition.internal)),
                    )
                    chart.add_transition(edge, None if outcome else event)
    return chart


def walk_states(states: Iterable[State]) -> Iterator[State]:
    for state in states:
        yield state
        yield from walk_states([*state.states, *state.history])


def state_id(state: State) -> str:
    return safe_text(".".join(each.id for each in reversed([state, *state.ancestors()])))


def own_event(event: str | None) -> str | None:
    """`done` or `error`, for those that the machine sends itself. Their full names may end in a random id."""
    return next((name for name, starts in _OWN_EVENTS.items() if event and event.startswith(starts)), None)


def _events(transition: Transition) -> list[str | None]:
    return [event.id for event in transition.events] or [None]


def _guard(transition: Transition) -> str | None:
    terms = [(each.expected_value, str(each.attr_name)) for each in transition.cond]
    if len(terms) == 1 and terms[0][0]:
        return safe_text(terms[0][1])
    worded = (("" if expected else "not ") + (f"({name})" if " " in name else name) for expected, name in terms)
    return safe_text(" and ".join(worded)) or None


def _invoked(machine: StateChart[Any], state: State) -> tuple[Invoked, ...]:
    if state.invoke.key not in machine._callbacks:
        return ()
    is_handled = any(each.match(ERROR) for outer in (state, *state.ancestors()) for each in outer.transitions)
    return tuple(
        Invoked(name=safe_text(str(callback.meta.attr_name)), has_on_error=is_handled)
        for callback in machine._callbacks[state.invoke.key]
    )
