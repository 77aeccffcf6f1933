"""Reads an XState-shaped dict into the nodes and edges of a diagram."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Edge, Graph, Invoked, Node

_Config = Mapping[str, Any]
_HANDLES_ERRORS = ("error", "xstate.error", "xstate.*")


def read_machine(machine: _Config, kind: str = "machine") -> Graph:
    """Raises `TypeError`, naming the place, for a dict of another shape."""
    if not isinstance(machine, Mapping) or not isinstance(machine.get("states"), Mapping):
        raise TypeError('a machine must be a dict with a "states" dict')
    states = list(_states(machine, None, _handles_errors(machine)))
    named = {_name(machine.get("id", "(machine)")): ""}
    named |= {_name(config["id"]): node.id for node, config in states if "id" in config}
    edges = [
        Edge(source=node.id, target=_target_id(target, node, named), event=event, guard=guard)
        for node, config in states
        for event, target, guard in _transitions(config, node.id)
        if not callable(target)
    ]
    # A transition of the machine itself applies in each of its states.
    edges += [
        Edge(source=node.id, target=_target_id(_name(target).lstrip("."), node, named), event=event, guard=guard)
        for event, target, guard in _transitions(machine, "the machine")
        for node, _ in states
        if target and not callable(target) and node.parent is None and node.kind == "state" and not node.final
    ]
    restarts = next((node.id for node, _ in states if node.parent is None and node.initial), "")
    edges = [edge if edge.target else replace(edge, target=restarts) for edge in edges]
    return Graph(
        nodes=[node for node, _ in states],
        edges=list(dict.fromkeys(edges)),
        kind=kind,
        events=_declared_events(machine),
        invokes=_invoked(machine, _handles_errors(machine)),
    )


def _name(value: Any) -> str:
    return safe_text(getattr(value, "value", value))


def _part(config: _Config, key: str, place: str) -> _Config:
    part = config.get(key) or {}
    if not isinstance(part, Mapping):
        raise TypeError(f'"{key}" of {place} must be a dict, not a {type(part).__name__}')
    return part


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _states(config: _Config, parent: str | None, errors_handled: bool) -> Iterator[tuple[Node, _Config]]:
    children = _part(config, "states", parent or "the machine")
    initial = config.get("initial")
    initial = initial.get("target") if isinstance(initial, Mapping) else initial
    initial = None if initial is None or callable(initial) else _name(initial).lstrip(".")
    is_parallel = config.get("type") == "parallel"
    for key in children:
        name = _name(key)
        node_id = f"{parent}.{name}" if parent else name
        child = _part(children, key, parent or "the machine")
        is_history = child.get("type") == "history" or bool(child.get("history"))
        handled = errors_handled or _handles_errors(child, node_id)
        node = Node(
            id=node_id,
            name=name,
            parent=parent,
            initial=not is_history and (is_parallel or initial in (name, f"#{child.get('id', node_id)}")),
            final=child.get("type") == "final",
            parallel=child.get("type") == "parallel",
            dynamic=any(callable(target) for _, target, _ in _transitions(child, node_id)),
            history=is_history,
            invokes=_invoked(child, handled),
        )
        yield node, child
        yield from _states(child, node.id, handled)
    if initial is not None and not is_parallel and initial[:1] != "#" and initial not in map(_name, children):
        missing = f"{parent}.{initial}" if parent else initial
        yield Node(id=missing, name=initial, parent=parent, kind="undefined", initial=True), {}


def _handles_errors(config: _Config, place: str = "the machine") -> bool:
    events = map(_name, _part(config, "on", place))
    return "onError" in config or any(event == "*" or event.startswith(_HANDLES_ERRORS) for event in events)


def _invocations(config: _Config) -> list[_Config]:
    return [each if isinstance(each, Mapping) else {"src": each} for each in _listed(config.get("invoke") or [])]


def _invoked(config: _Config, errors_handled: bool) -> tuple[Invoked, ...]:
    def name(each: _Config) -> str:
        source = each.get("src")
        return _name(source if isinstance(source, str) else each.get("id") or getattr(source, "__name__", "actor"))

    return tuple(
        Invoked(name=name(each), has_on_error=errors_handled or "onError" in each) for each in _invocations(config)
    )


def _transitions(config: _Config, place: str) -> Iterator[tuple[str | None, Any, str | None]]:
    """Each event, target and guard. A target that is a function picks its state when it runs."""
    labelled = [
        *((_name(event) or None, options) for event, options in _part(config, "on", place).items()),
        *((f"after {_name(delay)}", options) for delay, options in _part(config, "after", place).items()),
        (None, config.get("always", [])),
        *(("done", owner.get("onDone", [])) for owner in (config, *_invocations(config))),
        *(("error", owner.get("onError", [])) for owner in (config, *_invocations(config))),
        *(("snapshot", owner.get("onSnapshot", [])) for owner in _invocations(config)),
    ]
    if config.get("type") == "history" and config.get("target"):
        labelled.append((None, config["target"]))
    for event, options in labelled:
        for option in _listed(options):
            details = option if isinstance(option, Mapping) else {"target": option}
            guard = details.get("guard", details.get("cond"))
            guard = guard.get("type", "guard") if isinstance(guard, Mapping) else getattr(guard, "__name__", guard)
            for target in _listed(details.get("target")):
                yield event, target, safe_text(guard) if guard else None


def _target_id(target: Any, source: Node, named: Mapping[str, str]) -> str:
    """Empty for the machine itself."""
    if target is None:
        return source.id
    target = _name(target)
    if target.startswith("#"):
        parts = target[1:].split(".")
        for length in range(len(parts), 0, -1):  # An id may itself hold dots.
            if (head := ".".join(parts[:length])) in named:
                return ".".join(filter(None, [named[head], *parts[length:]]))
        return str(target)
    if target.startswith("."):
        return f"{source.id}{target}"
    return f"{source.parent}.{target}" if source.parent else str(target)


def _declared_events(machine: _Config) -> list[str] | None:
    for owner in (machine, machine.get("schemas"), machine.get("types")):
        events = owner.get("events") if isinstance(owner, Mapping) else None
        if events and isinstance(events, Mapping | list | tuple):
            return [_name(each.get("type") if isinstance(each, Mapping) else each) for each in events]
    return None
