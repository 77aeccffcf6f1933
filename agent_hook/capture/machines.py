"""Reads an XState-shaped dict into the nodes and edges of a diagram."""

from collections.abc import Iterator, Mapping
from typing import Any

from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Edge, Graph, Node


def read_machine(machine: Mapping[str, Any]) -> Graph:
    if not isinstance(machine, Mapping) or not isinstance(machine.get("states"), Mapping):
        raise TypeError('machine= must be a dict with a "states" dict')
    states = list(_states(machine, None))
    named = {config["id"]: node.id for node, config in states if "id" in config}
    edges = [
        Edge(source=node.id, target=_target_id(target, node, named, machine.get("id")), event=event, guard=guard)
        for node, config in states
        for event, target, guard in _transitions(config)
    ]
    # A transition of the machine itself applies in each of its states.
    edges += [
        Edge(source=node.id, target=_target_id(str(target).lstrip("."), node, named, None), event=event, guard=guard)
        for event, target, guard in _transitions(machine)
        for node, _ in states
        if target and node.parent is None and not node.final
    ]
    return Graph(nodes=[node for node, _ in states], edges=edges)


def _states(config: Mapping[str, Any], parent: str | None) -> Iterator[tuple[Node, Mapping[str, Any]]]:
    for key, child in config.get("states", {}).items():
        child, name = child or {}, safe_text(getattr(key, "value", key))
        node = Node(
            id=f"{parent}.{name}" if parent else name,
            name=name,
            parent=parent,
            initial=config.get("initial") == key or config.get("type") == "parallel",
            final=child.get("type") == "final",
        )
        yield node, child
        yield from _states(child, node.id)


def _transitions(config: Mapping[str, Any]) -> Iterator[tuple[str | None, str | None, str | None]]:
    invoked = config.get("invoke") if isinstance(config.get("invoke"), Mapping) else {}
    labelled = [
        *config.get("on", {}).items(),
        *((f"after {delay}", options) for delay, options in config.get("after", {}).items()),
        (None, config.get("always", [])),
        *(("done", owner.get("onDone", [])) for owner in (config, invoked or {})),
        ("error", (invoked or {}).get("onError", [])),
    ]
    for event, options in labelled:
        for option in options if isinstance(options, list | tuple) else [options]:
            details = option if isinstance(option, Mapping) else {"target": option}
            guard = details.get("guard")
            guard = guard.get("type") if isinstance(guard, Mapping) else getattr(guard, "__name__", guard)
            targets = details.get("target")
            for target in targets if isinstance(targets, list) else [targets]:
                yield event and safe_text(getattr(event, "value", event)), target, guard and safe_text(guard)


def _target_id(target: Any, source: Node, named: Mapping[str, str], machine_id: str | None) -> str:
    if target is None:
        return source.id
    target = safe_text(getattr(target, "value", target))
    if target.startswith("#"):
        head, dot, rest = target[1:].partition(".")
        return str(rest if head == machine_id else named.get(head, head) + dot + rest)
    if target.startswith("."):
        return f"{source.id}{target}"
    return f"{source.parent}.{target}" if source.parent else str(target)
