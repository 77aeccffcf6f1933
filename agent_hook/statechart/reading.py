"""Reads an XState-shaped dict into the nodes and edges of a diagram."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Edge, Graph, Invoked, Node

_Config = Mapping[str, Any]
_HANDLES_ERRORS = ("error.", "xstate.error", "xstate.*")
_OUTCOMES = (("onDone", "done"), ("onError", "error"), ("onSnapshot", "snapshot"))
_OWN_EVENTS = (
    ("done.state.", "final"),
    (("done.actor", "done.invoke.", "error.actor", "error.platform", "snapshot."), "child"),
    (("after.", "after("), "delay"),
)


def read_machine(machine: _Config, kind: str = "machine") -> Graph:
    """Raises `TypeError`, naming the place, for a dict of another shape."""
    if not isinstance(machine, Mapping) or not isinstance(machine.get("states"), Mapping):
        raise TypeError('a machine must be a dict with a "states" dict')
    states = list(_states(machine, None, _handles_errors(machine)))
    named = {_name(machine.get("id", "(machine)")): ""}
    named |= {_name(config["id"]): node.id for node, config in states if "id" in config}
    edges = [edge for node, config in states for edge in _edges(config, node, named)]
    # A transition of the machine itself applies in each of its states.
    root = Node(id="", name="the machine")
    inherited, picks_in_code = list(_edges(machine, root, named)), _picks_in_code(machine, root.name)
    outermost = [node.id for node, _ in states if node.parent is None and node.kind == "state" and not node.final]
    edges += [
        replace(edge, source=state, target=state if edge.is_internal else edge.target, is_inherited=True)
        for edge in inherited
        for state in outermost
    ]
    restarts = next((node.id for node, _ in states if node.parent is None and node.initial), "")
    edges = [edge if edge.target else replace(edge, target=restarts) for edge in edges]
    return Graph(
        nodes=[replace(node, dynamic=True) if picks_in_code and node.id in outermost else node for node, _ in states],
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
    initial = next(iter(_listed(initial.get("target") if isinstance(initial, Mapping) else initial)), None)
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
            initial=not is_history if is_parallel else initial in (name, f"#{child.get('id', node_id)}"),
            final=child.get("type") == "final",
            parallel=child.get("type") == "parallel",
            dynamic=_picks_in_code(child, node_id),
            history=is_history,
            deep=child.get("history") == "deep",
            invokes=_invoked(child, handled),
        )
        yield node, child
        yield from _states(child, node.id, handled)
    if initial is not None and not is_parallel and initial[:1] != "#" and initial not in map(_name, children):
        missing = ".".join(filter(None, [parent, initial.replace(".", " ")]))  # Never the id of a real state.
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


def _picks_in_code(config: _Config, place: str) -> bool:
    return any(callable(target) for *_, targets, _ in _transitions(config, place) for target in targets)


def _edges(config: _Config, node: Node, named: Mapping[str, str]) -> Iterator[Edge]:
    for event, awaits, given, guard in _transitions(config, node.id or node.name):
        targets = [_target_id(target, node, named) for target in given if not callable(target)]
        for target in targets if given else [node.id]:
            also = tuple(other for other in targets if other != target)
            yield Edge(
                source=node.id, target=target, event=event, guard=guard, awaits=awaits, also=also, is_internal=not given
            )


def _transitions(config: _Config, place: str) -> Iterator[tuple[str | None, str, list[Any], str | None]]:
    """Each event, what it awaits, its targets and its guard. A target that is a function picks its state later."""
    labelled: list[tuple[str | None, str, Any]] = [
        *((_name(event) or None, _awaited(_name(event)), each) for event, each in _part(config, "on", place).items()),
        *((f"after {_name(delay)}", "delay", each) for delay, each in _part(config, "after", place).items()),
        (None, "", config.get("always") or []),
        ("done", "final", config.get("onDone", [])),
        *((event, "child", owner.get(key, [])) for key, event in _OUTCOMES for owner in _invocations(config)),
        ("error", "child", config.get("onError", [])),
    ]
    if config.get("type") == "history" and config.get("target"):
        labelled.append((None, "", config["target"]))
    for event, awaits, options in labelled:
        for option in _listed(options):
            details = option if isinstance(option, Mapping) else {"target": option}
            guard = details.get("guard", details.get("cond"))
            guard = guard.get("type", "guard") if isinstance(guard, Mapping) else getattr(guard, "__name__", guard)
            targets = [each for each in _listed(details.get("target")) if each is not None]
            yield event, awaits, targets, safe_text(guard) if guard else None


def _awaited(event: str) -> str:
    """XState's own events, as `JSON.stringify(machine)` and version 4 spell them out."""
    return next((awaits for starts, awaits in _OWN_EVENTS if event.removeprefix("xstate.").startswith(starts)), "")


def _target_id(target: Any, source: Node, named: Mapping[str, str]) -> str:
    """Empty for the machine itself."""
    target = _name(target).replace("\\.", ".")
    if target.startswith("#"):
        parts = target[1:].split(".")
        for length in range(len(parts), 0, -1):  # An id may itself hold dots.
            if (head := ".".join(parts[:length])) in named:
                return ".".join(filter(None, [named[head], *parts[length:]]))
        return str(target)
    if target.startswith("."):
        return f"{source.id}{target}".removeprefix(".")
    return f"{source.parent}.{target}" if source.parent else str(target)


def _declared_events(machine: _Config) -> list[str] | None:
    for owner in (machine, machine.get("schemas"), machine.get("types")):
        events = owner.get("events") if isinstance(owner, Mapping) else None
        if events and isinstance(events, Mapping | list | tuple):
            return [_name(each.get("type") if isinstance(each, Mapping) else each) for each in events]
    return None
