"""A run's graph as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from agdbg.model.entries import NOW
from agdbg.model.trail import Trail
from agent_hook.protocol.printable import printable


def _label(text: str) -> str:
    """Everything but plain words as an entity, so that a name can be neither Mermaid's syntax nor HTML."""
    return '"' + (re.sub(r"[^\w .,×-]", lambda found: f"#{ord(found[0])};", printable(text)) or " ") + '"'


def mermaid_lines(trail: Trail) -> Iterator[str]:
    ids = {node: f"n{number}" for number, node in enumerate(trail.nodes)}

    def level(parent: str | None, indent: str) -> Iterator[str]:
        for node in (each for each in trail.nodes.values() if each.parent == parent):
            visits = trail.visits(node.id, NOW)
            label = _label(node.name + (f" ×{visits}" if visits > 1 else ""))
            if inside := list(level(node.id, indent + "    ")):
                yield from (f"{indent}subgraph {ids[node.id]} [{label}]", *inside, f"{indent}end")
            else:
                yield f"{indent}{ids[node.id]}" + (f"([{label}])" if node.final else f"[{label}]")

    yield "flowchart TD"
    yield from level(None, "    ")
    for edge in trail.edges:
        text = " ".join(filter(None, [edge.event, edge.guard and f"[{edge.guard}]"]))
        arrow = "-->" if trail.visits(edge, NOW) else "-.->"
        yield f"    {ids[edge.source]} {arrow}{f'|{_label(text)}|' if text else ''} {ids[edge.target]}"
