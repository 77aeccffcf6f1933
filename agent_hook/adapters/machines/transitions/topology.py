"""Reads a machine's tables directly: its methods take a locked machine's lock, and move a hierarchical one's scope."""

from collections.abc import Iterator, Sequence

from transitions.core import Event, Machine, State, Transition, listify

from agent_hook.kit import Edge, Node
from agent_hook.kit.statecharts import Chart
from agent_hook.kit.values import safe_text


def read_chart(machine: Machine) -> Chart:
    chart, separator = Chart(), _separator(machine)
    states = list(walk_states(machine))
    prefix = "to_" if machine.model_attribute == "state" or separator else f"to_{machine.model_attribute}_"
    shortcuts = [prefix + (separator or "").join(path) for path, _ in states] if machine.auto_transitions else []
    declared = [(scope, event) for scope, event in walk_events(machine) if event.name not in shortcuts]
    first = {_path(machine, _name(each), ())[:1] for each in listify(machine.initial)}
    first |= {(*path, _name(each)) for path, state in states for each in _initial_children(state)}
    for path, state in states:
        node = Node(
            id=path_id(path),
            name=safe_text(path[-1]),
            parent=path_id(path[:-1]) or None,
            initial=path in first,
            final=bool(state.final),
            parallel=len(_initial_children(state)) > 1,
            dynamic=bool(shortcuts) and not declared,
        )
        spelling = (separator or "").join(path)
        chart.add_state(node, spelling, *([] if type(state.value) is str else [state.value]))
        if len(path) > 1:
            chart.spellings[node.id] = safe_text(spelling)
    for scope, event in declared:
        for transition in (each for group in list(event.transitions.values()) for each in group):
            source, targets = ends(machine, transition, scope)
            edge = Edge(
                source=source, target=(*targets, source)[0], event=safe_text(event.name), guard=_guard(transition)
            )
            chart.add_transition(edge, event.name)
    chart.shortcuts = shortcuts
    return chart


def walk_states(machine: Machine) -> Iterator[tuple[tuple[str, ...], State]]:
    outermost = list(_root(machine)[0].items())
    pending: list[tuple[tuple[str, ...], State]] = [((str(name),), state) for name, state in outermost]
    for path, state in pending:
        yield path, state
        pending += [((*path, str(name)), child) for name, child in list(getattr(state, "states", {}).items())]


def walk_events(machine: Machine) -> Iterator[tuple[tuple[str, ...], Event]]:
    """Each with the state that it was declared in, to which the names in its transitions are relative."""
    yield from (((), event) for event in list(_root(machine)[1].values()))
    for path, state in walk_states(machine):
        yield from ((path, event) for event in list(getattr(state, "events", {}).values()))


def ends(machine: Machine, transition: Transition, scope: Sequence[str]) -> tuple[str, list[str]]:
    """The ids of its source and its target. An internal transition has no target."""
    targets = [path_id(_path(machine, transition.dest, scope))] if transition.dest else []
    return path_id(_path(machine, transition.source, scope)), targets


def path_id(path: Sequence[str]) -> str:
    return safe_text(".".join(path))


def _root(machine: Machine) -> tuple[dict[str, State], dict[str, Event]]:
    """A hierarchical machine swaps its own tables for those of a nested state while it works there."""
    outermost = vars(machine).get("_stack", [])[:1]
    return outermost[0][1:3] if outermost else (machine.states, machine.events)


def _separator(machine: Machine) -> str | None:
    return getattr(machine.state_cls, "separator", None)


def _path(machine: Machine, name: object, scope: Sequence[str]) -> tuple[str, ...]:
    separator = _separator(machine)
    return (*scope, *(str(name).split(separator) if separator else [str(name)]))


def _name(state: object) -> str:
    return str(getattr(state, "name", state))


def _initial_children(state: State) -> Sequence[object]:
    return list(listify(getattr(state, "initial", None) or None))


def _guard(transition: Transition) -> str | None:
    terms = (("" if each.target else "not ") + _function_name(each.func) for each in transition.conditions)
    return safe_text(" and ".join(terms)) or None


def _function_name(function: object) -> str:
    return function if isinstance(function, str) else getattr(getattr(function, "func", function), "__name__", "guard")
