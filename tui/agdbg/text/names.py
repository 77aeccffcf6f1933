"""Cuts a name where it does not differ from its neighbours, and names an agent by its input."""

import os
import re
from collections.abc import Iterable

from agdbg.model.agents import input_of, is_group, namesakes, overlap
from agdbg.model.entries import Entry
from agdbg.model.history import History

_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")
_SHORTEST_HEAD = 6


def cut(text: str, others: Iterable[str], width: int) -> str:
    """At most `width` characters, among them the word in which it differs from the most similar of `others`."""
    width = max(2, width)
    if len(text) <= width:
        return text
    alike = (os.path.commonprefix([text, other]) for other in others if other != text)  # noqa: RUF071
    shared = max(map(len, alike), default=0)
    shared = min(shared, len(text) - 1)
    words = [word.span() for word in _WORD.finditer(text[: shared + width])]
    start, end = next((span for span in words if span[1] > shared), (shared, shared + 1))
    start = min(start, shared)
    if end < width or not shared:
        return text[: width - 1] + "…"
    if len(text) - start < width:
        end = len(text)
    elif end - start > width - 2:
        start = max(start, min(shared, end - width + 2), shared - width // 2)
    # What room is left goes to the words before it, and then to the start.
    spare = width - 1 - (end - start) - (end < len(text))
    head = next((last for _, last in reversed(words) if _SHORTEST_HEAD <= last <= spare // 2), 0) if spare > 24 else 0
    start = next((first for first, _ in words if head < first <= start and start - first <= spare - head), start)
    kept = f"{text[:head]}…{text[start:]}"
    return kept if len(kept) <= width else kept[: width - 1] + "…"


def is_named_by_input(history: History, entry: Entry) -> bool:
    """A sub-agent or a subgraph is, and so is whatever runs beside another of its name."""
    if entry.kind == "group" or (entry.kind == "run" and entry.parent is not None and not entry.has_samples):
        return True
    return is_group(entry) and any(overlap(each, entry) for each in namesakes(history, entry))


def input_label(history: History, entry: Entry, width: int) -> str:
    return cut(*input_of(history, entry), width) if is_named_by_input(history, entry) else ""


def agent_name(history: History, agent: Entry, width: int) -> str:
    name = agent.name[: width // 2]
    label = input_label(history, agent, width - len(name) - 3)
    return f"{name} “{label}”" if label else agent.name[:width]
