"""An agent's model calls as one conversation: each adds what its prompt has that is new, and its reply."""

import bisect
import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from agdbg.model.agents import agent_of, model_calls_in
from agdbg.model.entries import Entry, seq_of
from agdbg.model.history import History
from agdbg.model.payloads import Payload
from agdbg.model.prompts import gist, prompt_of, shared_start
from agent_hook.findings.tools import error_in
from agent_hook.protocol.conversation import Part, read_message, read_reply
from agent_hook.protocol.values import ABSENT

_TOOL_CALLS_SEARCHED = 200


@dataclass
class Said:
    role: str
    part: Part
    result: Part | None = None
    tool_call: Entry | None = None
    """These two are of a `call`."""


def turns(agent: Entry, start: int | None = None, direction: int = 1, branch: int | None = None) -> Iterator[Entry]:
    """Its own model calls, and the agents in it that no tool call leads to. `branch` keeps to one thread or task."""
    firsts: dict[Entry, Entry | None] = {}
    for call in model_calls_in(agent, start, direction):
        inner = call
        while (outer := agent_of(inner)) is not agent and outer is not inner:
            inner = outer
        if inner is call:
            yield from [call] if branch is None or call.branch == branch else []
        elif inner.kind != "tool" and not inner.has_samples:
            if inner not in firsts:
                firsts[inner] = next(model_calls_in(inner), None)
            yield from [inner] if firsts[inner] is call else []


def _reply(history: History, call: Entry) -> list[Part]:
    outcome = Payload(history, call).outcome
    return [] if outcome in (ABSENT, None) else [part for message in read_reply(outcome)[:1] for part in message.parts]


def _news(history: History, before: Entry | None, call: Entry) -> list[Said]:
    """What the call's prompt has that the call before it neither had nor replied."""
    earlier, prompt = prompt_of(history, before) if before else [], prompt_of(history, call)
    shared, replied = shared_start(earlier, prompt), _reply(history, before) if before else []
    known = collections.Counter(gist(part) for raw in earlier[shared:] for part in read_message(raw).parts)
    known.update(map(gist, replied))
    asked = {part.call_id for part in replied if part.kind == "call" and part.call_id}
    news = []
    for message in map(read_message, prompt[shared:]):
        for part in message.parts:
            if known[key := gist(part)] > 0:
                known[key] -= 1
            elif part.kind != "call" or part.call_id not in asked:
                news.append(Said("system" if part.kind == "text" and part.name == "system" else message.role, part))
    return news


def _take_result(call: Part, among: list[Said]) -> Part | None:
    for index, said in enumerate(among):
        result = said.part
        has_ids = bool(call.call_id and result.call_id)
        if result.kind == "result" and (result.call_id == call.call_id if has_ids else result.name in ("", call.name)):
            return among.pop(index).part
    return None


def _tool_calls_after(call: Entry, following: Entry | None) -> list[Entry]:
    listed, agent = call.run.tool_calls if call.run else [], agent_of(call)
    start = bisect.bisect_right(listed, call.seq, key=seq_of)
    later = listed[start : start + _TOOL_CALLS_SEARCHED]
    before_next = itertools.takewhile(lambda each: following is None or each.seq < following.seq, later)
    return [each for each in before_next if agent_of(each) is agent]


def said_in(history: History, before: Entry | None, call: Entry, following: Entry | None) -> list[Said]:
    """`before` and `following` are the same agent's calls. Each result is with the call that it answers."""
    news, found = _news(history, before, call), []
    for part in _reply(history, before) if before else ():
        if part.kind == "call":
            _take_result(part, news)
    while news:
        found.append(said := news.pop(0))
        said.result = _take_result(said.part, news) if said.part.kind == "call" else None
    answers, made = _news(history, call, following) if following else [], _tool_calls_after(call, following)
    for part in _reply(history, call):
        found.append(said := Said("assistant", part))
        if part.kind == "call":
            said.result, said.tool_call = _take_result(part, answers), _take_tool_call(history, part, made)
            if said.result is None and said.tool_call is not None:
                said.result = _outcome(Payload(history, said.tool_call))
    return found


def _take_tool_call(history: History, asked: Part, among: list[Entry]) -> Entry | None:
    """Parallel calls begin in any order, so those of one name are told apart by their arguments."""
    named = [each for each in among if each.name == asked.name]
    wanted = gist(asked)[1]

    def likeness(call: Entry) -> int:
        return sum(gist(Part("", [value]))[1][1:-1] in wanted for value in Payload(history, call).args.values())

    if not named:
        return None
    among.remove(best := max(named, key=likeness) if len(named) > 1 else named[0])
    return best


def _outcome(payload: Payload) -> Part | None:
    if payload.error is not None:
        return Part("result", f"{payload.error.type}: {payload.error.message}", is_error=True)
    return None if payload.result is ABSENT else Part("result", payload.result, is_error=bool(error_in(payload.result)))
