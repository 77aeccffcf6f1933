"""The agents in a run: itself, nested runs and subgraphs, tools that ask a model, and steps that run side by side."""

import bisect
import itertools
from collections.abc import Iterator, Sequence

from agdbg.model.entries import NOW, Entry, seq_of
from agdbg.model.history import History
from agdbg.model.loops import is_loop
from agdbg.model.payloads import Payload
from agdbg.model.plumbing import is_wrapper
from agent_hook.protocol.conversation import read_message, read_request
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.replies import is_message_list
from agent_hook.protocol.values import Json, Path, children, is_object, leaves

_NEIGHBOURS = 4
_LEAVES_READ = 200
_LONGEST_INPUT = 4000


def around(entries: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The few before and after it."""
    index = bisect.bisect_left(entries, entry.seq, key=seq_of)
    return [each for each in entries[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1] if each is not entry]


def neighbours(history: History, entry: Entry) -> list[Entry]:
    """Those of its kind from which a reader must tell it apart."""
    if entry.run is None:
        return []
    if entry.kind == "run":
        near = history.runs[max(0, entry.run.number - 1 - _NEIGHBOURS) : entry.run.number + _NEIGHBOURS]
        return [run.entry for run in near if run is not entry.run and run.parent is entry.run.parent]
    if entry.kind == "tool":  # Those of its own run, and those beside it in the list of all.
        return list(dict.fromkeys([*around(entry.run.tool_calls, entry), *around(history.tool_calls, entry)]))
    listed = entry.run.model_calls if entry.kind == "model" else entry.parent.children if entry.parent else ()
    return [each for each in around(listed, entry) if each.kind == entry.kind]


def last_seq_in(entry: Entry) -> int:
    """A loop has no end of its own."""
    return (entry.parent.end_seq if is_loop(entry) and entry.parent else entry.end_seq) or NOW


def overlap(one: Entry, other: Entry) -> bool:
    return one.seq < last_seq_in(other) and other.seq < last_seq_in(one)


def is_group(entry: Entry) -> bool:
    """Whether it has work of its own inside it, apart from that of its neighbours."""
    if entry.kind not in ("step", "function"):
        return entry.kind in ("run", "group")
    if entry.states is not None:
        return True
    if entry.parent is None or not entry.children or is_wrapper(entry.name):
        return False
    return any(each.kind == entry.kind and overlap(each, entry) for each in around(entry.parent.children, entry))


def _asks_a_model(entry: Entry) -> bool:
    return entry.kind == "tool" and any(each.kind in ("model", "step") for each in entry.children[:_NEIGHBOURS])


def group_around(entry: Entry) -> Entry | None:
    """The sub-agent or subgraph that the entry is or lies in. A tool call that runs one stands for it."""
    inner = [each for each in entry.children[:_NEIGHBOURS] if each.kind == "run"] if entry.kind == "tool" else []
    found = inner[0] if len(inner) == 1 else nearest(entry, lambda each: is_group(each) or _asks_a_model(each))
    return found if found is not None and found.parent is not None else None


def agent_of(call: Entry) -> Entry:
    return nearest(call.parent, lambda each: each.kind == "tool" or is_group(each)) or call


def model_calls_in(agent: Entry, start: int | None = None, direction: int = 1) -> Iterator[Entry]:
    """From the moment `start` on, or back from just before it. Of a nested run, only the first."""
    calls, last = agent.run.turns if agent.run else [], last_seq_in(agent)
    index = bisect.bisect_left(calls, agent.seq if start is None else min(start, last), key=seq_of)
    for at in range(index, len(calls)) if direction > 0 else range(index - 1, -1, -1):
        if not agent.seq <= calls[at].seq <= last:
            return
        if agent in calls[at].lineage():
            yield calls[at]


def agent_at(entry: Entry) -> Entry | None:
    """The innermost one that the entry is or lies in, and that has asked a model."""
    for each in entry.lineage():
        if (each.kind == "tool" or is_group(each)) and (first := next(model_calls_in(each), None)):
            # A tool that only runs an agent stands for that agent.
            runs = [child for child in each.children if child.kind == "run"] if each.kind == "tool" else []
            return runs[0] if len(runs) == 1 and runs[0] in first.lineage() else each
    return None


def _texts(value: Json) -> dict[Path, str]:
    """What was last asked in a list of messages, and then what was first asked and the other values."""
    found: dict[Path, str] = {}
    rest: dict[Path, str] = {}
    pending: list[tuple[Path, Json]] = [((), value)]
    for path, part in itertools.islice(pending, _LEAVES_READ):
        if isinstance(part, list) and (is_message_list(part) or path[-1:] == ("messages",)):
            asked = (each.text for each in map(read_message, reversed(part)) if each.role == "user" and each.text)
            found[path] = next(asked, "")
            opening = (each.text for each in map(read_message, part[:_NEIGHBOURS]) if each.role == "user")
            rest[*path, 0] = next(opening, "")
        elif isinstance(part, list) or is_object(part):
            pending += [((*path, key), child) for key, child in itertools.islice(children(part), _LEAVES_READ)]
        else:
            rest |= {place: str(leaf) for place, leaf in itertools.islice(leaves(part, path), 1) if leaf is not None}
    return {path: " ".join(text[:_LONGEST_INPUT].split()) for path, text in (found | rest).items() if text}


def _inputs(history: History, entry: Entry) -> dict[Path, str]:
    given = _texts(Payload(history, entry).args)
    if not given and entry.states and entry.run is not None:
        given = _texts(history.state(entry.run, entry.states.seqs[0]))
    if not given and entry.parent is not None and entry.parent.kind == "tool":
        given = _texts(Payload(history, entry.parent).args)
    if not given and (first := next(model_calls_in(entry), None)):
        given = _texts({"messages": read_request(Payload(history, first).args).prompt})
    return given


def task_of(history: History, entry: Entry) -> str:
    """What it was asked, and then its other inputs."""
    return ", ".join(dict.fromkeys(_inputs(history, entry).values()))


def namesakes(history: History, entry: Entry) -> list[Entry]:
    return [each for each in neighbours(history, entry) if each.name == entry.name]


def input_of(history: History, entry: Entry) -> tuple[str, list[str]]:
    """The part of its input that best tells it from its namesakes, and what they were given there."""
    own, others = _inputs(history, entry), [_inputs(history, each) for each in namesakes(history, entry)]
    if not own:
        return "", []
    path = max(own, key=lambda path: sum(other.get(path) != own[path] for other in others))
    return own[path], [other[path] for other in others if path in other]
