"""Compares prompts by what they say. Ids, cache marks and a framework's other notes on a message do not count."""

import itertools
import json

from agdbg.model.agents import agent_of, model_calls_in
from agdbg.model.entries import NOW, Entry
from agdbg.model.held import whole_request
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agent_hook.protocol.conversation import Part, read_message, read_request
from agent_hook.protocol.values import Json

_CALLS_COMPARED = 12
_NOT_CONTENT = ("id", "cache_control")


def gist(part: Part) -> tuple[str, str]:
    value = part.value
    if part.kind == "other" and isinstance(value, dict):
        value = {key: child for key, child in value.items() if key not in _NOT_CONTENT}
    if part.kind == "result" and isinstance(value, list):  # A cache mark turns a text into a list of blocks.
        blocks = read_message({"role": "user", "content": value}).parts
        value = "".join(each.value if each.kind == "text" else gist(each)[1] for each in blocks)
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
    return part.kind + part.name * (part.kind == "call"), text


def says_the_same(one: Json, other: Json) -> bool:
    if one is other or one == other:
        return True
    first, second = read_message(one), read_message(other)
    return first.role == second.role and list(map(gist, first.parts)) == list(map(gist, second.parts))


def shared_start(earlier: list[Json], later: list[Json]) -> int:
    """How many messages both begin with."""
    return sum(1 for _ in itertools.takewhile(bool, map(says_the_same, earlier, later)))


def prompt_of(history: History, call: Entry) -> list[Json]:
    return read_request(whole_request(history, call, Payload(history, call).args).args).prompt


def continued_call(history: History, call: Entry, prompt: list[Json]) -> Entry | None:
    """Of its agent's latest calls, the one whose prompt it goes on from, or else has most in common with."""
    agent, best, most = agent_of(call), None, -1
    earlier = itertools.islice(model_calls_in(agent, call.seq, -1), 50 * _CALLS_COMPARED)
    own = (each for each in earlier if (each.end_seq or NOW) < call.seq and agent_of(each) is agent)
    for each in itertools.islice(own, _CALLS_COMPARED):
        before = prompt_of(history, each)
        shared = shared_start(before, prompt)
        if before and shared == len(before):
            return each
        if shared > most:
            best, most = each, shared
    return best
