"""Completers that several commands share."""

import re
from collections.abc import Iterator, Sequence

from agdbg.console.debugger import Debugger
from agdbg.console.registry import Completer
from agent_hook.protocol.paths import format_path, lookup, parse_path
from agent_hook.protocol.values import children

_MOST_OFFERED = 200


def paths(roots: Sequence[str]) -> Completer:
    def complete(debugger: Debugger, words: list[str], typing: str) -> Iterator[str]:
        parent = re.match(r"(.+)[.\[][^.\[]*$", typing)
        if parent is None:
            yield from roots
            return
        path = parse_path(parent[1])
        if path[0] in roots:
            value = lookup(debugger.scope().get(str(path[0])), path[1:])
            for key, _ in list(children(value))[:_MOST_OFFERED]:
                yield format_path((*path, key))

    return complete


def known_names(debugger: Debugger, kind: str) -> list[str]:
    """The tools, models or states seen in this process, and those it has declared."""
    source = debugger.source
    nodes = [node for run in source.history.runs[-20:] for node in run.trail.nodes.values()]
    recent = [entry.name for entry in source.history.entries[-2000:] if entry.kind == kind]
    return sorted({*recent, *(node.name for node in nodes if node.kind == kind), *source.status.names.get(kind, ())})
