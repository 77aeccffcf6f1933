"""Finds the tool results in a request's messages. Of a conversation that has only grown, it reads just the new part."""

import collections
import copy
import operator
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agent_hook.engine.calls import Call
from agent_hook.kit.turns.messages import ToolRequest, ToolResult
from agent_hook.kit.turns.model_call import ModelCall
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

Identity = tuple[int, int]


@dataclass
class Sent:
    """A result among the messages of a request."""

    result: ToolResult
    request: ToolRequest | None
    """None when the provider keeps the conversation, so that only the result is sent."""
    identity: Identity
    """The same in each request that repeats it."""
    is_latest: bool = True
    """Whether the model has not spoken since."""


class _History:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self._asked: dict[str, collections.deque[ToolRequest]] = collections.defaultdict(collections.deque)
        self._repeats: collections.Counter[int] = collections.Counter()

    def is_start_of(self, messages: list[Json]) -> bool:
        return len(messages) >= len(self.messages) and all(map(operator.is_, self.messages, messages))

    def read(self, parts: Iterable[ToolRequest | ToolResult | None]) -> list[Sent]:
        results: list[Sent] = []
        before_last_turn = 0
        for part in parts:
            if part is None:
                before_last_turn = len(results)
            elif isinstance(part, ToolRequest):
                self._asked[str(part.id)].append(part)
            else:
                asked = self._asked.pop(str(part.id), None)
                request = asked.popleft() if asked else None
                if asked:
                    self._asked[str(part.id)] = asked
                content = hash((str(part.id), request and request.name, str(part.holder.get(part.key))))
                self._repeats[content] += 1
                results.append(Sent(part, request, (content, self._repeats[content])))
        for sent in results[:before_last_turn]:
            sent.is_latest = False
        return results


_of_run: weakref.WeakKeyDictionary[Call, _History] = weakref.WeakKeyDictionary()


@shielded
def new_results(model: ModelCall) -> list[Sent]:
    """Those that the run's last request did not carry, or all if this one is not simply a longer copy of that."""
    request, key, run = model.call.args, model.messages.history_key, model.call.run_record
    if not isinstance(messages := request.get(key), list):
        return []
    history = _of_run.pop(run, None)  # While it is taken out, a request on another thread reads its own from the start.
    parts = None
    if history is not None and history.is_start_of(messages):
        parts = list(model.messages.history({key: messages[len(history.messages) :]}))
    # A result may need the model's message before it, to tell which call it answers.
    if history is None or parts is None or (parts and parts[0] is not None):
        history, parts = _History(), list(model.messages.history(request))
    results = history.read(parts)
    history.messages = list(messages)
    _of_run[run] = history
    return results


@shielded
def replace_results(model: ModelCall, edits: Mapping[Identity, Json]) -> None:
    """The edits go into a copy, since requests share the messages that they have in common."""
    call, key = model.call, model.messages.history_key
    if any(sent.identity in edits for sent in _History().read(model.messages.history(call.args))):
        call.args[key], call.args_edited = [copy.deepcopy(each) for each in call.args[key]], True
        for sent in _History().read(model.messages.history(call.args)):
            if sent.identity in edits:
                sent.result.replace(edits[sent.identity])
