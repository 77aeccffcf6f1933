"""A machine's JSON, as a run that has not begun to move."""

from collections.abc import Iterator

from agdbg.errors import BadInput
from agdbg.sources.foreign.writer import Writer
from agent_hook.capture.scalars import safe_text
from agent_hook.protocol.events import Start
from agent_hook.protocol.values import Json
from agent_hook.statechart.reading import read_machine


def is_machine(documents: list[Json]) -> bool:
    return all(isinstance(each, dict) and "states" in each and not each.get("messages") for each in documents)


def write_machines(name: str, documents: list[Json]) -> Iterator[tuple[bytes, float]]:
    writer = Writer(name, timed=False)
    for document in documents:
        try:
            graph = read_machine(document)
        except TypeError as problem:
            raise BadInput(str(problem)) from None
        graph.call = writer.write(Start(kind="run", name=safe_text(document.get("id") or name)))
        writer.write(graph)
    return iter([(writer.take(), 1.0)])
